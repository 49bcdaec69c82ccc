#include "client/symbols/data/paths.h"

#include "client/symbols/data/variables.h"
#include "client/symbols/index.h"

#include <dwarf.h>
#include <inttypes.h>

#define MOST_DIMENSIONS 15

struct cursor {
	struct data_path *path;
	const char *text, *at;
	struct type *type;
	GError **error;
};

void data_path_clear(struct data_path *path)
{
	g_clear_pointer(&path->offsets, g_array_unref);
}

static bool refuse(const struct cursor *cursor, const char *why)
{
	return fail(cursor->error, ERROR_USAGE, "'%s': %s, at '%s'", cursor->text, why, cursor->at);
}

static bool take(struct cursor *cursor, const char *token)
{
	cursor->at += strspn(cursor->at, " \t");
	if (!g_str_has_prefix(cursor->at, token))
		return false;
	cursor->at += strlen(token);
	return true;
}

static void move(struct cursor *cursor, uint64_t bytes, struct type *type, uint64_t size)
{
	GArray *offsets = cursor->path->offsets;

	*(offsets->len ? &g_array_index(offsets, uint64_t, offsets->len - 1)
		       : &cursor->path->start) += bytes;
	cursor->type = type;
	cursor->path->size = size;
}

/* A container's or a smart pointer's own members have no names. */
static void unwrap(struct cursor *cursor)
{
	for (unsigned depth = 0; cursor->type->kind == TYPE_RECORD && depth < MAX_DIE_DEPTH;
	     depth++) {
		const struct member *inner = NULL;

		FOR_EACH (const struct member, member, cursor->type->members)
			if (!inner && !member->name && member->type->role != POINTER_INTO_LIST &&
			    (member->type->has_pointers || member->type->kind == TYPE_ARRAY))
				inner = member;
		if (!inner)
			return;
		move(cursor, inner->offset, inner->type, inner->size);
	}
}

static bool follow(struct cursor *cursor)
{
	unwrap(cursor);
	if (cursor->type->kind != TYPE_POINTER)
		return refuse(cursor, "what comes before is no pointer or array");
	if (cursor->type->rank)
		return refuse(cursor,
			      "the bounds of an allocatable or pointer array are not followed");
	g_array_append_val(cursor->path->offsets, (uint64_t){0});
	move(cursor, 0, type_target(cursor->type), type_target(cursor->type)->size);
	return true;
}

/* It looks into unions too, which a type has no members for. */
static bool enter_member(struct cursor *cursor, struct type *record, uint64_t base,
			 const char *name, unsigned depth)
{
	uint64_t offset, size;
	Dwarf_Die child;

	if (depth > MAX_DIE_DEPTH || !record->die.addr || record->kind == TYPE_ARRAY)
		return false;
	FOR_EACH_CHILD (child, &record->die) {
		const char *own = dwarf_diename(&child);
		bool is_member = dwarf_tag(&child) == DW_TAG_member;

		if ((!is_member && dwarf_tag(&child) != DW_TAG_inheritance) ||
		    !member_extent(&child, &(Dwarf_Die){0}, &offset, &size))
			continue;

		struct type *type = type_of_entry(record->image, &child);

		if (own && (record->language == LANGUAGE_FORTRAN ? g_ascii_strcasecmp
								 : strcmp)(own, name) == 0) {
			move(cursor, base + offset, type, size);
			return true;
		}
		if ((!own || !is_member) &&
		    enter_member(cursor, type, base + offset, name, depth + 1))
			return true;
	}
	return false;
}

static bool take_member(struct cursor *cursor)
{
	size_t length = 0;

	take(cursor, "");
	while (g_ascii_isalnum(cursor->at[length]) || cursor->at[length] == '_')
		length++;

	g_autofree char *name = g_strndup(cursor->at, length);

	/* Rust, Go and Fortran write no arrow, and nor does a debugger ask for one. */
	if (cursor->type->kind == TYPE_POINTER && !follow(cursor))
		return false;
	if (!enter_member(cursor, cursor->type, 0, name, 0))
		return fail(cursor->error, ERROR_USAGE, "'%s': %s has no member '%s'", cursor->text,
			    cursor->type->name, name);
	cursor->at += length;
	return true;
}

static bool take_number(struct cursor *cursor, int64_t *number)
{
	char *end;

	take(cursor, "");
	*number = g_ascii_strtoll(cursor->at, &end,
				  g_ascii_strncasecmp(cursor->at, "0x", 2) ? 10 : 16);
	if (end == cursor->at)
		return refuse(cursor, "an index must be a number");
	cursor->at = end;
	return true;
}

struct dimension {
	int64_t first, count; /* 0 if that is not known */
};

static unsigned read_dimensions(struct type *array, struct dimension dimensions[MOST_DIMENSIONS])
{
	unsigned rank = 0;
	Dwarf_Die range;

	FOR_EACH_CHILD (range, &array->die) {
		Dwarf_Word first = array->language == LANGUAGE_FORTRAN, last = 0, count = 0;

		if (dwarf_tag(&range) != DW_TAG_subrange_type || rank == MOST_DIMENSIONS)
			continue;
		number_attribute(&range, DW_AT_lower_bound, &first);
		if (!number_attribute(&range, DW_AT_count, &count) &&
		    number_attribute(&range, DW_AT_upper_bound, &last))
			count = last - first + 1;
		dimensions[rank++] = (struct dimension){(int64_t)first, (int64_t)count};
	}
	return rank;
}

/* C may stop short of the last dimension, at a row. */
static bool take_indices(struct cursor *cursor, bool is_fortran)
{
	struct dimension dimensions[MOST_DIMENSIONS];
	struct type *array = cursor->type, *element = type_target(array);
	unsigned rank = read_dimensions(array, dimensions), taken = 0;
	uint64_t stride = 0, offset = 0;

	do {
		int64_t index = 0;

		if (taken == rank)
			return refuse(cursor, "the array has no further dimension");
		if (!take_number(cursor, &index))
			return false;
		index -= dimensions[taken].first;
		if (index < 0 || (dimensions[taken].count > 1 && index >= dimensions[taken].count))
			return fail(cursor->error, ERROR_USAGE,
				    "'%s': the index is not from %" PRId64 " to %" PRId64,
				    cursor->text, dimensions[taken].first,
				    dimensions[taken].first + dimensions[taken].count - 1);
		stride = element->size;
		for (unsigned i = 0; i < rank; i++)
			if (array->language == LANGUAGE_FORTRAN ? i < taken : i > taken)
				stride *= dimensions[i].count;
		offset += index * stride;
		taken++;
	} while (is_fortran ? take(cursor, ",") : taken < rank && take(cursor, "]["));
	if (taken < rank && array->language == LANGUAGE_FORTRAN)
		return refuse(cursor, "the array has more dimensions");
	move(cursor, offset, taken == rank ? element : NULL,
	     taken == rank ? element->size : stride);
	return true;
}

static bool take_element(struct cursor *cursor, bool is_fortran)
{
	int64_t index = 0;

	unwrap(cursor);
	if (cursor->type->kind == TYPE_ARRAY) {
		if (!take_indices(cursor, is_fortran))
			return false;
	} else if (!follow(cursor) || !take_number(cursor, &index)) {
		return false;
	} else if (!cursor->type->size) {
		return refuse(cursor, "the size of an element is not known");
	} else {
		move(cursor, index * cursor->type->size, cursor->type, cursor->type->size);
	}
	return take(cursor, is_fortran ? ")" : "]") || refuse(cursor, "a bracket is not closed");
}

static bool take_step(struct cursor *cursor)
{
	if (!cursor->type)
		return refuse(cursor, "the array has more dimensions");
	if (take(cursor, "->"))
		return follow(cursor) && take_member(cursor);
	if (take(cursor, ".") || take(cursor, "%"))
		return take_member(cursor);
	if (take(cursor, "[") || take(cursor, "("))
		return take_element(cursor, cursor->at[-1] == '(');
	return refuse(cursor, "a member or an index must follow");
}

static bool find_variable(const struct module_set *set, const char *name, uint64_t preferred,
			  struct data_path *path, GError **error)
{
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct symbol));
	struct symbol *variable = &path->variable;
	bool is_found = false;

	module_set_lookup(set, SYMBOL_VARIABLE, name, symbols);
	FOR_EACH (const struct symbol, symbol, symbols) {
		if (preferred - symbol->address < MAX(symbol->size, 1)) {
			*variable = *symbol;
			is_found = true;
		}
	}
	path->is_thread_local = !symbols->len && module_set_thread_local(set, name, variable);
	if (!is_found && !path->is_thread_local &&
	    !module_set_resolve(set, SYMBOL_VARIABLE, name, variable, error))
		return false;
	path->size = variable->size;
	path->start = path->is_thread_local
			      ? (uint64_t)thread_local_offset(variable->module, variable->address)
			      : variable->address;
	return path->start ||
	       fail(error, ERROR_USAGE,
		    "'%s' is a thread-local of a library, whose place only the loader "
		    "knows; give the address of one thread's copy",
		    name);
}

/* A name may have a dot, as a compiler's counter.0 does, and a file before it may have anything. */
static size_t variable_length(const struct module_set *set, const char *text)
{
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct symbol));
	const char *name = strrchr(text, ':') ?: text;
	size_t length = name - text + strcspn(name, "[(.%-");

	if (text[length] == '.' || text[length] == '(')
		module_set_lookup(set, SYMBOL_VARIABLE, text, symbols);
	return symbols->len || length == (size_t)(name - text) ? strlen(text) : length;
}

static struct type *type_of_variable(const struct data_path *path)
{
	struct module *module = path->variable.module;
	Dwarf_Die *die = path->is_thread_local
				 ? NULL
				 : image_variable(module->image, path->start - module->bias);

	if (path->is_thread_local)
		FOR_EACH (struct static_variable, variable, image_statics(module->image))
			if (variable->is_thread_local &&
			    (uint64_t)thread_local_offset(module, variable->address) == path->start)
				die = &variable->die;
	return die && dwarf_tag(die) == DW_TAG_variable ? type_of_entry(module->image, die) : NULL;
}

bool data_path_find(const struct module_set *set, const char *text, uint64_t preferred,
		    struct data_path *path, GError **error)
{
	size_t stars = strspn(text, "*"), length = variable_length(set, text + stars);
	g_autofree char *name = g_strstrip(g_strndup(text + stars, length));
	struct cursor cursor = {path, text, text + stars + length, .error = error};

	*path = (struct data_path){.offsets = g_array_new(false, false, sizeof(uint64_t))};
	if (!find_variable(set, name, preferred, path, error))
		return false;
	if (!stars && !*cursor.at)
		return true;

	cursor.type = type_of_variable(path);
	if (!cursor.type)
		return fail(error, ERROR_USAGE,
			    "'%s': the type of %s is not known; build with -g, or give "
			    "%s+OFFSET:LENGTH",
			    text, name, name);
	while (cursor.at[strspn(cursor.at, " \t")])
		if (!take_step(&cursor))
			return false;
	while (stars--)
		if (!(cursor.type ? follow(&cursor) : refuse(&cursor, "a row is no pointer")))
			return false;
	return true;
}
