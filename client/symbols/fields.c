/* From a data address to the field or element of a variable. */
#include "client/symbols/index.h"

#include <dwarf.h>
#include <inttypes.h>

#define MAX_DIMENSIONS 16

struct field_path {
	GString *text;
	Dwarf_Die type;
	uint64_t offset; /* within type */
	bool is_fortran;
};

struct dimension {
	uint64_t first, count; /* a count of 0 is unknown */
	uint64_t index;
};

static size_t read_dimensions(struct field_path *path, struct dimension *dimensions)
{
	size_t count = 0;
	Dwarf_Die range;

	FOR_EACH_CHILD (range, &path->type) {
		struct dimension dimension = {.first = path->is_fortran};
		Dwarf_Word last;

		if (dwarf_tag(&range) != DW_TAG_subrange_type || count == MAX_DIMENSIONS)
			return 0;
		number_attribute(&range, DW_AT_lower_bound, &dimension.first);
		if (number_attribute(&range, DW_AT_upper_bound, &last))
			dimension.count = last - dimension.first + 1;
		number_attribute(&range, DW_AT_count, &dimension.count);
		dimensions[count++] = dimension;
	}
	return count;
}

static bool enter_array(struct field_path *path)
{
	struct dimension dimensions[MAX_DIMENSIONS];
	size_t count = read_dimensions(path, dimensions);
	Dwarf_Die element;
	Dwarf_Word size;

	/* A Fortran array with a data location is only a descriptor of data elsewhere. */
	if (!count || dwarf_hasattr(&path->type, DW_AT_data_location) ||
	    !peeled_type(&path->type, &element) || dwarf_aggregate_size(&element, &size) != 0 ||
	    !size)
		return false;

	uint64_t rest = path->offset / size;

	/* From the index that varies fastest: Fortran's first, everyone else's last. */
	for (size_t i = 0; i < count; i++) {
		struct dimension *dimension = &dimensions[path->is_fortran ? i : count - 1 - i];
		bool is_slowest = i == count - 1;

		if (is_slowest ? dimension->count && rest >= dimension->count : !dimension->count)
			return false;
		dimension->index = dimension->first + (is_slowest ? rest : rest % dimension->count);
		rest /= MAX(dimension->count, 1);
	}
	for (size_t i = 0; i < count; i++) {
		const char *before = !path->is_fortran ? "[" : i ? "," : "(";
		const char *after = !path->is_fortran ? "]" : i == count - 1 ? ")" : "";

		g_string_append_printf(path->text, "%s%" PRId64 "%s", before,
				       (int64_t)dimensions[i].index, after);
	}
	path->offset %= size;
	path->type = element;
	return true;
}

/* Of members that overlap, as in a union, the first wins; a base class yields to any member. */
static bool enter_member(struct field_path *path)
{
	Dwarf_Die member, type, found_type;
	uint64_t start, size, found_start = 0;
	const char *name = NULL;
	bool found = false;

	FOR_EACH_CHILD (member, &path->type) {
		int tag = dwarf_tag(&member);

		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    !member_extent(&member, &type, &start, &size) || path->offset - start >= size ||
		    path->offset < start)
			continue;
		found = true;
		found_type = type;
		found_start = start;
		if (tag == DW_TAG_member) {
			name = dwarf_diename(&member);
			break;
		}
	}
	if (!found)
		return false;
	if (name)
		g_string_append_printf(path->text, "%c%s", path->is_fortran ? '%' : '.', name);
	path->offset -= found_start;
	path->type = found_type;
	return true;
}

static bool enter_part(struct field_path *path)
{
	switch (dwarf_tag(&path->type)) {
	case DW_TAG_array_type:
		return enter_array(path);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return enter_member(path);
	default:
		return false;
	}
}

/* A Fortran common block is one symbol, of variables that each have an address. */
static bool enter_common_block(struct field_path *path, Dwarf_Die *block)
{
	Dwarf_Die member;
	Dwarf_Word size;

	FOR_EACH_CHILD (member, block) {
		uint64_t within =
			variable_address(block) + path->offset - variable_address(&member);

		if (peeled_type(&member, &path->type) &&
		    dwarf_aggregate_size(&path->type, &size) == 0 && within < size) {
			g_string_append_printf(path->text, "%%%s", dwarf_diename(&member) ?: "?");
			path->offset = within;
			return true;
		}
	}
	return false;
}

char *module_field_at(struct module *module, uint64_t address)
{
	struct symbol variable;

	if (!module_variable_at(module, address, &variable))
		return NULL;

	Dwarf_Die *die = image_variable(module->image, variable.address - module->bias);
	struct field_path path = {
		.text = g_string_new(variable.name),
		.offset = address - variable.address,
		.is_fortran = die && language_of(die) == LANGUAGE_FORTRAN,
	};

	if (die && (dwarf_tag(die) == DW_TAG_common_block ? enter_common_block(&path, die)
							  : peeled_type(die, &path.type)))
		for (unsigned depth = 0; depth < MAX_DIE_DEPTH && enter_part(&path); depth++)
			;
	if (path.offset)
		g_string_append_printf(path.text, "+%" PRIu64, path.offset);
	return g_string_free(path.text, FALSE);
}
