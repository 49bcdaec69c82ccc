#include "client/symbols/index.h"

#include "client/symbols/sections.h"
#include "client/symbols/split.h"
#include "client/symbols/table.h"

#include <dwarf.h>

struct code_index {
	uint64_t first_code;
	GArray *units;	       /* struct die_range */
	GHashTable *functions; /* a unit -> GArray of struct die_range */
};

struct data_index {
	GArray *statics;
	GHashTable *variables; /* address -> Dwarf_Die */
	GHashTable *records;   /* name -> Dwarf_Die, or NULL if there are different ones */
};

static void code_index_free(struct code_index *index)
{
	g_array_unref(index->units);
	g_hash_table_unref(index->functions);
	g_free(index);
}

/* dwarf_addrdie() needs .debug_aranges, which clang and Go do not write. */
static struct code_index *code_index(struct image *image)
{
	struct code_index *index = image_part(image, G_STRFUNC);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	if (index)
		return index;

	Dwarf *dwarf = image_dwarf(image);

	index = image_set_part(image, G_STRFUNC, g_new(struct code_index, 1), code_index_free);
	*index = (struct code_index){
		dwarf ? first_code_address(dwarf_getelf(dwarf)) : 0,
		g_array_new(false, false, sizeof(struct die_range)),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
	while (next_unit(dwarf, &unit, &die))
		add_code_ranges(image, &die, index->units);
	SORT_BY(index->units, struct die_range, start);
	return index;
}

void add_code_ranges(struct image *image, Dwarf_Die *die, GArray *ranges)
{
	struct die_range range = {.die = *die};
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		if (range.start < range.end && range.start >= code_index(image)->first_code)
			g_array_append_val(ranges, range);
}

static Dwarf_Die *find_range(GArray *ranges, uint64_t address)
{
	struct die_range *all = (struct die_range *)(void *)ranges->data;
	size_t count = count_up_to(ranges, address);

	return count > 0 && address < all[count - 1].end ? &all[count - 1].die : NULL;
}

Dwarf_Die *image_unit_at(struct image *image, uint64_t address)
{
	return find_range(code_index(image)->units, address);
}

typedef void die_visitor(struct image *image, Dwarf_Die *die, void *context);

static void for_each_die(struct image *image, Dwarf_Die *parent, die_visitor *visit, void *context,
			 unsigned depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH)
		return;
	FOR_EACH_CHILD (die, parent) {
		visit(image, &die, context);
		for_each_die(image, &die, visit, context, depth + 1);
	}
}

static void add_function(struct image *image, Dwarf_Die *die, void *ranges)
{
	if (dwarf_tag(die) == DW_TAG_subprogram)
		add_code_ranges(image, die, ranges);
}

static GArray *functions_of(struct image *image, Dwarf_Die *unit)
{
	GArray *ranges = g_hash_table_lookup(code_index(image)->functions, unit->cu);
	Dwarf_Die contents;

	if (ranges)
		return ranges;
	ranges = g_array_new(false, false, sizeof(struct die_range));
	if (unit_contents(image, unit, &contents))
		for_each_die(image, &contents, add_function, ranges, 0);
	SORT_BY(ranges, struct die_range, start);
	g_hash_table_insert(code_index(image)->functions, unit->cu, ranges);
	return ranges;
}

Dwarf_Die *image_function_at(struct image *image, uint64_t address)
{
	Dwarf_Die *unit = image_unit_at(image, address);

	return unit ? find_range(functions_of(image, unit), address) : NULL;
}

bool operation_address(Dwarf_Attribute *location, Dwarf_Op *operation, uint64_t *address)
{
	Dwarf_Attribute indirect;

	switch (operation->atom) {
	case DW_OP_addr:
	case DW_OP_const4u:
	case DW_OP_const8u:
		*address = operation->number;
		return true;
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return dwarf_getlocation_attr(location, operation, &indirect) == 0 &&
		       dwarf_formaddr(&indirect, address) == 0;
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return dwarf_getlocation_attr(location, operation, &indirect) == 0 &&
		       dwarf_formudata(&indirect, address) == 0;
	default:
		return false;
	}
}

static bool locate_static(Dwarf_Die *die, struct static_variable *variable)
{
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation(&location, &operations, &count) != 0 || !count ||
	    !operation_address(&location, operations, &variable->address))
		return false;
	variable->die = *die;
	variable->is_thread_local =
		count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
			       operations[1].atom == DW_OP_GNU_push_tls_address);
	/* clang merges small globals, and gfortran gives a common block's members so. */
	if (count == 2 && operations[1].atom == DW_OP_plus_uconst)
		variable->address += operations[--count].number;
	return variable->is_thread_local || (count == 1 && variable->address);
}

uint64_t variable_address(Dwarf_Die *die)
{
	struct static_variable variable;
	Dwarf_Die first;

	/* gfortran locates only the members of a common block. */
	if (dwarf_tag(die) == DW_TAG_common_block && dwarf_child(die, &first) == 0)
		die = &first;
	return locate_static(die, &variable) && !variable.is_thread_local ? variable.address : 0;
}

static void add_record(GHashTable *records, Dwarf_Die *die)
{
	const char *name = dwarf_hasattr(die, DW_AT_declaration) ? NULL : dwarf_diename(die);
	void *known;

	if (!name)
		return;
	if (!g_hash_table_lookup_extended(records, name, NULL, &known))
		g_hash_table_insert(records, (char *)name, g_memdup2(die, sizeof(*die)));
	else if (known && dwarf_bytesize(known) != dwarf_bytesize(die))
		g_hash_table_insert(records, (char *)name, NULL);
}

static void add_entry(G_GNUC_UNUSED struct image *image, Dwarf_Die *die, void *context)
{
	struct data_index *index = context;
	struct static_variable variable;
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
		add_record(index->records, die);
	if (tag == DW_TAG_variable && locate_static(die, &variable))
		g_array_append_val(index->statics, variable);

	uint64_t address =
		tag == DW_TAG_variable || tag == DW_TAG_common_block ? variable_address(die) : 0;

	/* A common block comes before its first member. */
	if (address && !g_hash_table_contains(index->variables, KEY(address)))
		g_hash_table_insert(index->variables, KEY(address), g_memdup2(die, sizeof(*die)));
}

static void data_index_free(struct data_index *index)
{
	g_array_unref(index->statics);
	g_hash_table_unref(index->variables);
	g_hash_table_unref(index->records);
	g_free(index);
}

static struct data_index *data_index(struct image *image)
{
	struct data_index *index = image_part(image, G_STRFUNC);
	Dwarf_Die die, contents;
	Dwarf_CU *unit = NULL;

	if (index)
		return index;
	index = image_set_part(image, G_STRFUNC, g_new(struct data_index, 1), data_index_free);
	*index = (struct data_index){g_array_new(false, false, sizeof(struct static_variable)),
				     g_hash_table_new_full(NULL, NULL, NULL, g_free),
				     g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free)};
	while (next_unit(image_dwarf(image), &unit, &die))
		if (unit_contents(image, &die, &contents))
			for_each_die(image, &contents, add_entry, index, 0);
	return index;
}

const GArray *image_statics(struct image *image)
{
	return data_index(image)->statics;
}

Dwarf_Die *image_variable(struct image *image, uint64_t address)
{
	return g_hash_table_lookup(data_index(image)->variables, KEY(address));
}

Dwarf_Die *image_record_named(struct image *image, const char *name)
{
	return g_hash_table_lookup(data_index(image)->records, name);
}

bool module_prepare(struct module *module)
{
	GElf_Shdr header;
	Elf *elf = image_debug_elf(module->image) ?: module->image->elf;

	if (elf_section_named(elf, ".debug_info", &header) && header.sh_size > MOST_PREPARED_BYTES)
		return false;
	FOR_EACH (struct die_range, unit, code_index(module->image)->units)
		functions_of(module->image, &unit->die);
	data_index(module->image);
	image_table(module->image);
	return module->image->is_prepared = image_dwarf(module->image);
}

bool module_is_prepared(const struct module *module)
{
	return module && module->image->is_prepared;
}
