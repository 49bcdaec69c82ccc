#include "client/symbols/data/parts.h"

#define MAX_NESTING 32
#define MOST_ELEMENTS 1024
#define MOST_LINKS 8192
#define MOST_FIELDS 1024

void append_indices(GString *text, enum language language, unsigned rank)
{
	for (unsigned i = 0; i < MAX(rank, 1); i++)
		g_string_append(text, language != LANGUAGE_FORTRAN ? "[]" : i ? ",:" : "(:");
	if (language == LANGUAGE_FORTRAN)
		g_string_append_c(text, ')');
}

static void append_member(GString *text, const struct type *record, const struct member *member)
{
	if (member->name)
		g_string_append_printf(text, "%c%s",
				       record->language == LANGUAGE_FORTRAN ? '%' : '.',
				       member->name);
}

/* Of those that overlap, as a base class's padding does with a member, the last. */
static const struct member *member_at(const struct type *record, uint64_t offset)
{
	const struct member *members = (const void *)record->members->data;
	size_t count = count_up_to(record->members, offset);

	return count && offset - members[count - 1].offset < members[count - 1].size
		       ? &members[count - 1]
		       : NULL;
}

struct part type_part_at(struct type *type, uint64_t offset)
{
	g_autoptr(GString) suffix = g_string_new(NULL);
	const struct member *member;
	uint64_t stride = 0;

	for (unsigned depth = 0; depth < MAX_NESTING; depth++) {
		if (type->kind == TYPE_ARRAY && type->target->size) {
			append_indices(suffix, type->language, type->rank);
			type = type->target;
			offset %= stride = type->size;
		} else if (type->kind == TYPE_RECORD && (member = member_at(type, offset))) {
			append_member(suffix, type, member);
			offset -= member->offset;
			type = member->type;
		} else {
			break;
		}
	}
	return (struct part){type, offset, image_intern(type->image, suffix->str), stride};
}

static void add_links(GArray *links, struct type *type, uint64_t offset, GString *suffix,
		      unsigned depth)
{
	size_t length = suffix->len, first = links->len;

	if (!type->has_pointers || depth > MAX_NESTING || links->len >= MOST_LINKS)
		return;
	if (type->kind == TYPE_POINTER && type->role != POINTER_INTO_LIST) {
		g_array_append_val(
			links,
			((struct link){offset, image_intern(type->image, suffix->str), type}));
	} else if (type->kind == TYPE_RECORD) {
		FOR_EACH (const struct member, member, type->members) {
			append_member(suffix, type, member);
			add_links(links, member->type, offset + member->offset, suffix, depth + 1);
			g_string_truncate(suffix, length);
		}
	} else if (type->kind == TYPE_ARRAY && type->target->size && type->size) {
		append_indices(suffix, type->language, type->rank);
		add_links(links, type->target, offset, suffix, depth + 1);
		g_string_truncate(suffix, length);

		size_t each = links->len - first;
		uint64_t count = MIN(type->size / type->target->size, MOST_ELEMENTS / MAX(each, 1));

		for (size_t i = first; count && i < first + (count - 1) * each; i++) {
			struct link next = g_array_index(links, struct link, i);

			next.offset += type->target->size;
			g_array_append_val(links, next);
		}
	}
}

const GArray *type_links(struct type *type)
{
	if (!type->links) {
		g_autoptr(GString) suffix = g_string_new(NULL);

		type->links = g_array_new(false, false, sizeof(struct link));
		add_links(type->links, type, 0, suffix, 0);
	}
	return type->links;
}

struct layout_draft {
	GString *suffix;
	unsigned room;
};

static json_t *layout_of(struct layout_draft *draft, struct type *type, unsigned depth);

static void add_field(json_t *fields, uint64_t offset, uint64_t size, const char *suffix,
		      json_t *inner)
{
	json_array_append_new(fields, json_pack("[IIoo*]", (json_int_t)offset,
						(json_int_t)MIN(size, INT64_MAX), json_text(suffix),
						inner));
}

static void add_fields(struct layout_draft *draft, json_t *fields, const struct type *record,
		       uint64_t offset, unsigned depth)
{
	GString *suffix = draft->suffix;
	size_t length = suffix->len;

	FOR_EACH (const struct member, member, record->members) {
		struct type *type = member->type;
		size_t before = json_array_size(fields);

		if (!draft->room || depth > MAX_NESTING)
			return;
		draft->room--;
		append_member(suffix, record, member);
		if (type->kind == TYPE_RECORD)
			add_fields(draft, fields, type, offset + member->offset, depth + 1);
		for (; type->kind == TYPE_ARRAY && suffix->len < PATH_MAX; type = type->target)
			append_indices(suffix, type->language, type->rank);
		/* A container is one field. */
		if (member->name && json_array_size(fields) == before) {
			json_t *inner =
				type != member->type ? layout_of(draft, type, depth + 1) : NULL;

			add_field(fields, offset + member->offset, member->size, suffix->str,
				  inner);
		}
		g_string_truncate(suffix, length);
	}
}

static json_t *layout_of(struct layout_draft *draft, struct type *type, unsigned depth)
{
	g_autoptr(json_t) fields = json_array();

	if (type->kind == TYPE_RECORD && type->size)
		add_fields(draft, fields, type, 0, depth);
	return json_array_size(fields)
		       ? json_pack("{sIsO}", "size", (json_int_t)type->size, "fields", fields)
		       : NULL;
}

json_t *type_layout(struct type *type)
{
	g_autoptr(GString) suffix = g_string_new(NULL);

	return layout_of(&(struct layout_draft){suffix, MOST_FIELDS}, type_element(type), 0);
}
