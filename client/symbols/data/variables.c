#include "client/symbols/data/variables.h"

#include "client/symbols/index.h"
#include "client/symbols/names.h"

#include <dwarf.h>

#define NO_BASE UINT8_MAX

/* The scope whose variables are being read. */
struct scope_reader {
	struct image *image;
	struct routine *routine;
	uint8_t frame_base;
	const char *function; /* NULL within the standard library, whose names help nobody */
	unsigned inlining, depth;
	bool is_region;	  /* of OpenMP */
	Dwarf_Die *scope; /* the innermost that has code */
};

static uint8_t register_of(const Dwarf_Op *operation, unsigned first)
{
	return operation->atom - first < FRAME_REGISTERS ? operation->atom - first : NO_BASE;
}

/* Compilers write few forms for a pointer or an array. False for any other. */
static bool parse_piece(const struct scope_reader *reader, const Dwarf_Op *at, const Dwarf_Op *end,
			struct placement *place)
{
	if (at == end)
		return false;
	place->kind = PLACE_VALUE;
	place->offset = 0;
	if ((place->base = register_of(at, DW_OP_reg0)) != NO_BASE)
		return at + 1 == end;
	place->base = at->atom == DW_OP_fbreg ? reader->frame_base : register_of(at, DW_OP_breg0);
	place->kind = PLACE_MEMORY;
	place->offset = (int64_t)at++->number;
	if (at < end && at->atom == DW_OP_deref) {
		place->kind = PLACE_POINTED;
		at++;
	}
	if (at < end && at->atom == DW_OP_stack_value) {
		place->kind--;
		at++;
	}
	return at == end && place->base != NO_BASE;
}

static void add_pieces(const struct scope_reader *reader, struct placement place,
		       const Dwarf_Op *operations, size_t count)
{
	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && operations[end].atom != DW_OP_piece;)
			end++;
		place.piece_size = end < count ? operations[end].number : 0;
		if (parse_piece(reader, operations + first, operations + end, &place))
			g_array_append_val(reader->routine->placements, place);
		place.piece += place.piece_size;
	}
}

static void add_variable(const struct scope_reader *reader, Dwarf_Die *die)
{
	const char *name = reader->function ? string_attribute(die, DW_AT_name) : NULL;
	struct placement place = {.depth = reader->inlining};
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	Dwarf_Addr base;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &location))
		return;
	/* Those with a dot or two underscores are the compiler's or a library's. */
	if (name && (strchr(name, '.') || g_str_has_prefix(name, "__")))
		name = NULL;

	struct type *type = type_of_entry(reader->image, die);

	if (!name && reader->is_region && dwarf_tag(die) == DW_TAG_formal_parameter)
		name = SHARED_VARIABLES;
	place.variable = pointee_of_variable(type, name, reader->function);
	place.size = type->size;
	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &place.start,
							&place.end, &operations, &count)) > 0;) {
		if (place.start || place.end != UINT64_MAX) {
			add_pieces(reader, place, operations, count);
			continue;
		}

		g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct die_range));

		add_code_ranges(reader->image, reader->scope, ranges);
		FOR_EACH (const struct die_range, range, ranges) {
			place.start = range->start;
			place.end = range->end;
			add_pieces(reader, place, operations, count);
		}
	}
}

/* NULL for one of the standard library's. */
static const char *own_function_name(struct image *image, Dwarf_Die *die)
{
	static const char *const libraries[] = {
		"_ZSt",	    "_ZNSt",   "_ZNKSt",    "_ZN9__gnu", "_ZNK9__gnu",
		"_ZN4core", "_ZN3std", "_ZN5alloc", NULL,
	};
	const char *linkage = string_attribute(die, DW_AT_linkage_name);
	const char *plain = string_attribute(die, DW_AT_name) ?: linkage;

	if (!plain || (linkage && has_any_prefix(linkage, libraries)))
		return NULL;

	/* An OpenMP region has its function's symbol, and more. */
	const char *region = strstr(plain, "._omp_");
	g_autofree char *whole = region ? g_strndup(plain, region - plain) : g_strdup(plain);
	g_autofree char *fortran =
		language_of(die) == LANGUAGE_FORTRAN ? fortran_name(whole) : NULL;
	g_autofree char *readable = readable_name(fortran ?: whole, SYMBOL_FUNCTION);
	g_autofree char *name = qualified_name(readable);

	return image_intern(image, name);
}

static void add_scope(struct scope_reader reader, Dwarf_Die *scope)
{
	Dwarf_Die die;

	if (++reader.depth > MAX_DIE_DEPTH)
		return;
	if (dwarf_hasattr(scope, DW_AT_low_pc) || dwarf_hasattr(scope, DW_AT_ranges))
		reader.scope = scope;
	if (dwarf_tag(scope) != DW_TAG_lexical_block) {
		reader.function = own_function_name(reader.image, scope);
		reader.is_region = strstr(string_attribute(scope, DW_AT_name) ?: string_attribute(scope, DW_AT_linkage_name) ?: "", "._omp_fn");
	}
	reader.inlining += dwarf_tag(scope) == DW_TAG_inlined_subroutine;
	FOR_EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(&reader, &die);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
			add_scope(reader, &die);
	}
}

static uint8_t frame_base_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &operations,
			      &count) != 0 ||
	    count != 1)
		return NO_BASE;
	return operations->atom == DW_OP_call_frame_cfa ? BASE_CALLER_SP
							: register_of(operations, DW_OP_reg0);
}

static int compare_depths(const void *left, const void *right)
{
	const struct placement *a = left, *b = right;

	return COMPARE(!a->variable->path, !b->variable->path) ?: COMPARE(a->depth, b->depth);
}

static void describe_routine(struct image *image, Dwarf_Die *function, struct routine *routine)
{
	routine->may_return = dwarf_hasattr_integrate(function, DW_AT_type);
	add_code_ranges(image, function, routine->ranges);
	/* The part that was moved out as cold comes after the entry's in the list. */
	routine->entry = g_array_index(routine->ranges, struct die_range, 0).start;
	SORT_BY(routine->ranges, struct die_range, start);
	add_scope((struct scope_reader){image, routine, frame_base_of(function), .scope = function},
		  function);
	g_array_sort(routine->placements, compare_depths);
}

static void routine_free(struct routine *routine)
{
	g_array_unref(routine->ranges);
	g_array_unref(routine->placements);
	g_free(routine);
}

const struct routine *routine_at(struct module *module, uint64_t address)
{
	struct image *image = module->image;
	GHashTable *routines =
		image_part(image, G_STRFUNC)
			?: image_set_part(image, G_STRFUNC,
					  g_hash_table_new_full(NULL, NULL, NULL,
								(GDestroyNotify)routine_free),
					  g_hash_table_unref);
	Dwarf_Die *function = image_function_at(image, address);
	struct symbol symbol = {0};

	if (!function && !module_function_at(module, module->bias + address, &symbol))
		return NULL;

	uint64_t entry = symbol.address - module->bias;
	void *key = function ? function->addr : KEY(entry);
	struct routine *routine = g_hash_table_lookup(routines, key);

	if (routine)
		return routine;
	routine = g_new(struct routine, 1);
	*routine =
		(struct routine){entry, true, g_array_new(false, false, sizeof(struct die_range)),
				 g_array_new(false, false, sizeof(struct placement))};
	if (function)
		describe_routine(image, function, routine);
	else
		g_array_append_val(routine->ranges,
				   ((struct die_range){.start = entry, entry + symbol.size}));
	g_hash_table_insert(routines, key, routine);
	return routine;
}

bool placement_is_borrowed(const struct placement *place)
{
	const struct pointee *variable = place->variable;

	/* gcc also places a number where it has seen one of the same value, as in another's member.
	 */
	return !place->piece_size && (place->kind == PLACE_POINTED || !place->offset) &&
	       (variable->is_list || variable->type->kind == TYPE_RECORD ||
		variable->language == LANGUAGE_FORTRAN);
}

const struct pointee *result_of(struct module *module, uint64_t entry)
{
	Dwarf_Die *function = image_function_at(module->image, entry);
	struct type *type = function ? type_of_entry(module->image, function) : NULL;

	return type && type->kind == TYPE_POINTER && !type->rank
		       ? pointee_of_type(type_element(type_target(type)))
		       : NULL;
}

const struct pointee *static_pointee(struct image *image, Dwarf_Die *die)
{
	return pointee_of_variable(type_of_entry(image, die), string_attribute(die, DW_AT_name),
				   NULL);
}

const struct pointee *global_at(struct module *module, uint64_t address, uint64_t *start)
{
	struct symbol symbol;

	if (!module_variable_at(module, module->bias + address, &symbol))
		return NULL;
	*start = symbol.address - module->bias;

	Dwarf_Die *die = image_variable(module->image, *start);

	return die && dwarf_tag(die) == DW_TAG_variable ? static_pointee(module->image, die) : NULL;
}

int64_t thread_local_offset(struct module *module, uint64_t address)
{
	Elf *elf = module->is_program ? image_elf(module->image) : NULL;
	GElf_Phdr segment;

	for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_TLS || !segment.p_align)
			continue;

		uint64_t padding = -(segment.p_vaddr + segment.p_memsz) & (segment.p_align - 1);

		/* In split DWARF, gcc gives the address of the initial value, and not the offset.
		 */
		address -= address >= segment.p_memsz ? segment.p_vaddr : 0;
		return address < segment.p_memsz ? (int64_t)(address - segment.p_memsz - padding)
						 : 0;
	}
	return 0;
}

const struct pointee *thread_local_at(struct module *module, int64_t offset, int64_t *start)
{
	if (!module->is_program || offset >= 0)
		return NULL;
	FOR_EACH (struct static_variable, variable, image_statics(module->image))
		if (variable->is_thread_local &&
		    (*start = thread_local_offset(module, variable->address)) &&
		    (uint64_t)(offset - *start) <
			    type_of_entry(module->image, &variable->die)->size)
			return static_pointee(module->image, &variable->die);
	return NULL;
}
