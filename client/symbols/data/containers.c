#include "client/symbols/data/containers.h"

#include <dwarf.h>

static struct member *member_named(const struct type *record, const char *name)
{
	FOR_EACH (struct member, member, record->members)
		if (g_strcmp0(member->name, name) == 0)
			return member;
	return NULL;
}

static struct type *give_role(struct member *member, enum pointer_role role)
{
	member->type = type_variant(member->type);
	member->type->role = role;
	return member->type;
}

/* std::vector of libstdc++ and libc++, and the slices of Rust and Go. */
static void recognise_list(struct type *record)
{
	static const struct {
		enum language language;
		const char *start, *length;
	} lists[] = {
		{LANGUAGE_C, "_M_start", "_M_finish"}, {LANGUAGE_C, "__begin_", "__end_"},
		{LANGUAGE_RUST, "data_ptr", "length"}, {LANGUAGE_GO, "array", "len"},
		{LANGUAGE_GO, "str", "len"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		struct member *start = member_named(record, lists[i].start);
		struct member *length = member_named(record, lists[i].length);

		if (lists[i].language != record->language || !start || !length ||
		    start->type->kind != TYPE_POINTER)
			continue;
		give_role(start, POINTER_TO_LIST)->length_at =
			(int)(length->offset - start->offset);
		start->type->length_is_end = length->type->kind == TYPE_POINTER;
		start->name = NULL;
	}
}

/* The pointer in a Vec lies deep in other types, and no longer has the element's. */
static void recognise_vec(struct type *record)
{
	struct member *buffer = member_named(record, "buf"), *length = member_named(record, "len");
	struct member found = buffer && length ? *buffer : (struct member){0};
	Dwarf_Die child;

	for (unsigned depth = 0; found.type && found.type->kind == TYPE_RECORD; depth++) {
		struct member outer = found;

		found.type = NULL;
		FOR_EACH (const struct member, member, outer.type->members)
			if (member->type->has_pointers && depth < MAX_DIE_DEPTH)
				found = (struct member){outer.offset + member->offset, member->size,
							NULL, member->type};
	}
	if (!found.type || found.type->kind != TYPE_POINTER)
		return;
	give_role(&found, POINTER_TO_LIST)->length_at = (int)(length->offset - found.offset);
	FOR_EACH_CHILD (child, &record->die)
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter &&
		    g_strcmp0(dwarf_diename(&child), "T") == 0)
			found.type->target = type_of_entry(record->image, &child);
	*buffer = found;
	SORT_BY(record->members, struct member, offset);
}

static bool is_library_record(const struct type *record)
{
	static const char *const of_rust[] = {
		"Vec<",	       "String",
		"Option<",     "Some",
		"Box<",	       "NonNull<",
		"Unique<",     "Rc<",
		"Arc<",	       "RcInner<",
		"RcBox<",      "ArcInner<",
		"Cell<",       "RefCell<",
		"UnsafeCell<", "Mutex<",
		"RwLock<",     "ManuallyDrop<",
		"&[",	       "&mut [",
		"&str",	       "alloc::boxed::Box<",
		NULL,
	};

	if (record->language == LANGUAGE_GO)
		return g_str_has_prefix(record->name, "[]") || g_str_equal(record->name, "string");
	return record->language == LANGUAGE_RUST && has_any_prefix(record->name, of_rust);
}

/* gcc puts two underscores before the name of what a lambda has captured. */
static bool is_closure(struct type *record)
{
	Dwarf_Die child;

	if (record->language == LANGUAGE_C && !dwarf_diename(&record->die))
		FOR_EACH_CHILD (child, &record->die)
			if (g_str_has_prefix(dwarf_diename(&child) ?: "", "operator()"))
				return true;
	return false;
}

void container_recognise(struct type *record)
{
	static const char *const cursors[] = {
		"_M_finish", "_M_end_of_storage", "_M_cur", "_M_last", "__end_", "__cap_", NULL};
	static const char *const reserved[] = {"_M_", "__", NULL};

	recognise_list(record);
	if (record->language == LANGUAGE_RUST && g_str_has_prefix(record->name, "Vec<"))
		recognise_vec(record);
	for (unsigned i = record->members->len; i--;) {
		struct member *member = &g_array_index(record->members, struct member, i);
		const char *name = member->name ?: "";

		record->is_polymorphic |= g_str_has_prefix(name, "_vptr") && !member->offset;
		if (g_strv_contains(cursors, name) && member->type->kind == TYPE_POINTER)
			give_role(member, POINTER_INTO_LIST);
		if (g_str_has_prefix(name, "_vptr"))
			member->name = "(vtable)";
		else if (g_str_has_prefix(name, "__") && is_closure(record))
			member->name += strlen("__");
		else if (g_str_equal(name, "__end_cap_"))
			g_array_remove_index(record->members, i);
		else if (is_library_record(record) ||
			 (record->language == LANGUAGE_C && has_any_prefix(name, reserved)) ||
			 (record->language == LANGUAGE_FORTRAN && *name == '_'))
			member->name = NULL;
	}
}
