#include "client/symbols/data/types.h"

#include "client/symbols/data/containers.h"
#include "client/symbols/index.h"

#include <dwarf.h>

#define MAX_NESTING 32

static void type_free(struct type *type)
{
	g_clear_pointer(&type->members, g_array_unref);
	g_clear_pointer(&type->links, g_array_unref);
	g_free(type);
}

/* By the address of a type's entry in its section. */
static GHashTable *types_of(struct image *image)
{
	return image_part(image, G_STRFUNC)
		       ?: image_set_part(image, G_STRFUNC,
					 g_hash_table_new_full(NULL, NULL, NULL,
							       (GDestroyNotify)type_free),
					 g_hash_table_unref);
}

static struct type *add_type(struct image *image, const void *key, struct type like)
{
	struct type *type = g_memdup2(&like, sizeof(like));

	type->image = image;
	g_hash_table_insert(types_of(image), (void *)(key ?: type), type);
	return type;
}

static struct type *void_type(struct image *image)
{
	return g_hash_table_lookup(types_of(image), image)
		       ?: add_type(image, image,
				   (struct type){.name = image_intern(image, "void")});
}

static struct type *type_from(struct image *image, Dwarf_Die *entry, unsigned nesting);

static void add_members(struct type *type, Dwarf_Die *parent, unsigned nesting)
{
	Dwarf_Die child, peeled;

	FOR_EACH_CHILD (child, parent) {
		int tag = dwarf_tag(&child);
		struct member member = {0};

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    !member_extent(&child, &peeled, &member.offset, &member.size))
			continue;
		member.name = tag == DW_TAG_member ? dwarf_diename(&child) : NULL;
		member.type = type_from(type->image, &child, nesting + 1);
		if (member.type->kind == TYPE_POINTER)
			member.size = member.type->size;
		/* An empty base class shares its place with a member. */
		if (member.type->kind != TYPE_RECORD || member.type->members->len)
			g_array_append_val(type->members, member);
	}
}

/* Rust's Option of a pointer is no larger than that: None is a value that Some cannot have. */
static void add_only_variant(struct type *type, unsigned nesting)
{
	Dwarf_Die part, variant;

	FOR_EACH_CHILD (part, &type->die)
		if (dwarf_tag(&part) == DW_TAG_variant_part)
			FOR_EACH_CHILD (variant, &part)
				if (dwarf_tag(&variant) == DW_TAG_variant &&
				    !dwarf_hasattr(&variant, DW_AT_discr_value))
					add_members(type, &variant, nesting);
}

static void describe_record(struct type *type, unsigned nesting)
{
	type->kind = TYPE_RECORD;
	type->members = g_array_new(false, false, sizeof(struct member));
	add_members(type, &type->die, nesting);
	if (type->language == LANGUAGE_RUST && g_str_has_prefix(type->name, "Option<"))
		add_only_variant(type, nesting);
	SORT_BY(type->members, struct member, offset);
	container_recognise(type);
	FOR_EACH (struct member, member, type->members) {
		const struct type *own = member->type;
		uint64_t end = member + 1 < member_end ? member[1].offset : type->size;

		type->has_pointers |= own->has_pointers;
		type->is_polymorphic |= !member->offset && !member->name && own->is_polymorphic;
		/* Old C writes such an array with one element. */
		type->is_open_ended = own->is_open_ended ||
				      (own->kind == TYPE_ARRAY && own->size == own->target->size);
		if (own->rank && own->kind == TYPE_POINTER)
			member->size = MAX(end, member->offset) - member->offset;
	}
	FOR_EACH_ITEM (struct member, last, type->members->data, type->members->len)
		if (last + 1 == last_end && type->is_open_ended)
			last->size = UINT64_MAX - last->offset;
}

static void describe_array(struct type *type, unsigned nesting)
{
	Dwarf_Die range;

	FOR_EACH_CHILD (range, &type->die)
		type->rank += dwarf_tag(&range) == DW_TAG_subrange_type;
	type->rank = CLAMP(type->rank, 1, MAX_NESTING);
	if (dwarf_hasattr(&type->die, DW_AT_data_location)) {
		type->kind = TYPE_POINTER;
		type->role = POINTER_TO_LIST;
		type->size = sizeof(uint64_t);
		type->has_pointers = true;
		return;
	}
	type->target = type_from(type->image, &type->die, nesting + 1);
	type->kind = TYPE_ARRAY;
	type->name = type->target->name;
	type->has_pointers = type->target->has_pointers;
	type->is_open_ended = !type->size;
}

static void describe(struct type *type, unsigned nesting)
{
	Dwarf_Word encoding = 0;
	int tag = dwarf_tag(&type->die);

	switch (tag) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		number_attribute(&type->die, DW_AT_encoding, &encoding);
		type->kind = TYPE_SCALAR;
		type->is_byte = type->size == 1 && encoding != DW_ATE_boolean;
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->kind = TYPE_POINTER;
		type->role = tag == DW_TAG_pointer_type ? POINTER_PLAIN : POINTER_REFERENCE;
		type->size = sizeof(uint64_t);
		type->has_pointers = true;
		break;
	case DW_TAG_array_type:
		describe_array(type, nesting);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		if (!dwarf_hasattr(&type->die, DW_AT_declaration))
			describe_record(type, nesting);
		break;
	default:
		break;
	}
}

static bool is_written_with_struct(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;

	return dwarf_tag(die) == DW_TAG_structure_type &&
	       (language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
		language == DW_LANG_C11);
}

/* The caller frees it. */
static char *name_of(Dwarf_Die *die, const char *alias, unsigned nesting)
{
	const char *own = dwarf_diename(die);
	Dwarf_Attribute attribute;
	Dwarf_Die next;
	int tag = dwarf_tag(die);

	if (own || (alias && tag != DW_TAG_pointer_type))
		return g_strconcat(own && is_written_with_struct(die) ? "struct " : "",
				   own ?: alias, NULL);
	if (tag != DW_TAG_pointer_type && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type)
		return g_strdup("unnamed type");

	g_autofree char *target =
		nesting < MAX_NESTING &&
				dwarf_formref_die(dwarf_attr(die, DW_AT_type, &attribute), &next)
			? name_of(&next, NULL, nesting + 1)
			: g_strdup("void");

	return g_strconcat(target,
			   tag != DW_TAG_pointer_type	   ? ""
			   : g_str_has_suffix(target, "*") ? "*"
							   : " *",
			   NULL);
}

/* alias is that of the nearest typedef, or NULL. */
static struct type *type_at(struct image *image, Dwarf_Die *die, const char *alias,
			    unsigned nesting)
{
	struct type *type = g_hash_table_lookup(types_of(image), die->addr);

	if (type)
		return type;

	const char *own = dwarf_diename(die);
	Dwarf_Die *definition = own && dwarf_hasattr(die, DW_AT_declaration)
					? image_record_named(image, own)
					: NULL;

	if (definition)
		return type_at(image, definition, alias, nesting);

	g_autofree char *name = name_of(die, alias, 0);
	Dwarf_Word size = 0;

	if (dwarf_aggregate_size(die, &size) != 0)
		size = 0;
	type = add_type(image, die->addr,
			(struct type){.language = language_of(die),
				      .name = image_intern(image, name),
				      .size = size,
				      .die = *die});
	if (nesting < MAX_NESTING)
		describe(type, nesting);
	return type;
}

static struct type *type_from(struct image *image, Dwarf_Die *entry, unsigned nesting)
{
	const char *alias = NULL;
	Dwarf_Attribute attribute;
	Dwarf_Die die = *entry;

	for (unsigned i = 0; i < MAX_NESTING; i++) {
		if (!dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &die))
			break;
		/* A unit refers to a type unit through a stub. */
		dwarf_formref_die(dwarf_attr(&die, DW_AT_signature, &attribute), &die);

		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_typedef)
			alias = dwarf_diename(&die);
		else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
			 tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type)
			return type_at(image, &die, alias, nesting);
	}
	return void_type(image);
}

struct type *type_of_entry(struct image *image, Dwarf_Die *entry)
{
	return type_from(image, entry, 0);
}

struct type *record_named(struct image *image, const char *name)
{
	Dwarf_Die *die = image_record_named(image, name);

	return die ? type_at(image, die, NULL, 0) : NULL;
}

struct type *type_variant(const struct type *pointer)
{
	struct type like = *pointer;

	like.links = NULL;
	return add_type(pointer->image, NULL, like);
}

struct type *type_target(struct type *type)
{
	return type->target ?: (type->target = type_from(type->image, &type->die, 0));
}

struct type *type_element(struct type *type)
{
	for (unsigned i = 0; i < MAX_NESTING && type->kind == TYPE_ARRAY; i++)
		type = type->target;
	return type;
}
