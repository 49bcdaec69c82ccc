/* From a pc to its source line and inlined frames. */
#include "client/symbols/index.h"
#include "client/symbols/names.h"

#include <dwarf.h>

static const char *function_name(struct image *image, Dwarf_Die *die)
{
	const char *linkage = string_attribute(die, DW_AT_linkage_name)
				      ?: string_attribute(die, DW_AT_MIPS_linkage_name);
	const char *plain = string_attribute(die, DW_AT_name);

	/* In C, a linkage name is an assembler alias such as __GI_memcpy. */
	if (!linkage ||
	    (plain && !g_str_has_prefix(linkage, "_Z") && !g_str_has_prefix(linkage, "_R")))
		return plain;

	g_autofree char *name = readable_name(linkage, SYMBOL_FUNCTION);

	return g_string_chunk_insert_const(image->symbolizer->strings, name);
}

static const char *full_path(struct image *image, Dwarf_Die *unit, const char *file)
{
	const char *directory = string_attribute(unit, DW_AT_comp_dir);

	if (!file)
		return NULL;

	/* A relative directory comes from a build that hid its own, and is in the name already. */
	g_autofree char *path =
		*file == '/' || (directory && *directory == '/')
			? g_canonicalize_filename(file, *file == '/' ? "/" : directory)
			: g_strdup(file);

	return g_string_chunk_insert_const(image->symbolizer->strings, path);
}

/* Finds the inlined call directly within scope that holds this address. */
static bool inlined_call_at(Dwarf_Die *scope, uint64_t address, Dwarf_Die *call, unsigned depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH)
		return false;
	FOR_EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*call = die;
			return true;
		}
		/* A block's own ranges can be missing. */
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		     tag == DW_TAG_catch_block) &&
		    inlined_call_at(&die, address, call, depth + 1))
			return true;
	}
	return false;
}

static void set_call_site(struct image *image, Dwarf_Die *unit, Dwarf_Die *call,
			  struct source_frame *frame)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
		frame->line = number;
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		frame->file = full_path(image, unit, dwarf_filesrc(files, number, NULL, NULL));
}

/* frames starts with the real function alone. Each inlined one is put in front. */
static void add_source_frames(struct image *image, uint64_t address, GArray *frames)
{
	Dwarf_Die *unit = image_unit_at(image, address);

	if (!unit)
		return;

	struct source_frame *innermost = &g_array_index(frames, struct source_frame, 0);
	Dwarf_Die *function = image_function_at(image, address);
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number = 0;

	if (function) {
		Dwarf_Die scope = *function;

		innermost->function = innermost->function ?: function_name(image, function);
		while (frames->len < MAX_DIE_DEPTH && inlined_call_at(&scope, address, &scope, 0)) {
			struct source_frame inlined = {.function = function_name(image, &scope)};

			set_call_site(image, unit, &scope, innermost);
			g_array_prepend_val(frames, inlined);
			innermost = &g_array_index(frames, struct source_frame, 0);
		}
	}
	if (line && dwarf_lineno(line, &number) == 0) {
		innermost->file = full_path(image, unit, dwarf_linesrc(line, NULL, NULL));
		innermost->line = number;
	}
}

const struct code_location *module_locate(struct module *module, uint64_t pc)
{
	static const struct code_location unknown = {.count = 1, .frames = {{0}}};

	if (!module || pc < module->start || pc >= module->end)
		return &unknown;

	struct code_location *location = g_hash_table_lookup(module->locations, KEY(pc));

	if (location)
		return location;

	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
	struct symbol function = {0};

	if (!module_function_at(module, pc, &function)) {
		uint64_t start = image_frame_start(module->image, pc - module->bias);

		function.address = start ? module->bias + start : 0;
	}
	g_array_append_vals(frames, &(struct source_frame){.function = function.name}, 1);
	add_source_frames(module->image, pc - module->bias, frames);
	location = g_malloc(sizeof(*location) + frames->len * sizeof(struct source_frame));
	location->entry = function.address;
	location->count = frames->len;
	memcpy(location->frames, frames->data, frames->len * sizeof(struct source_frame));
	g_hash_table_insert(module->locations, KEY(pc), location);
	return location;
}

bool file_is_system_header(const char *file)
{
	return file && (strstr(file, "/usr/include/") || strstr(file, "/include/c++/") ||
			strstr(file, "/lib/gcc/") || strstr(file, "/lib/clang/") ||
			g_str_has_prefix(file, "/rustc/"));
}

const struct source_frame *location_own_frame(const struct code_location *location)
{
	size_t i = 0;

	while (i + 1 < location->count && file_is_system_header(location->frames[i].file))
		i++;
	return &location->frames[i];
}

const char *image_source_file(struct image *image, enum symbol_kind kind, uint64_t address)
{
	Dwarf_Die *die = kind == SYMBOL_FUNCTION ? image_unit_at(image, address)
						 : image_variable(image, address);
	Dwarf_Die unit;

	if (!die || !dwarf_diecu(die, &unit, NULL, NULL))
		return NULL;
	return full_path(image, &unit, dwarf_diename(&unit));
}
