#include "client/model/places.h"

#include "client/symbols/jit_map.h"

#include <inttypes.h>

struct entry {
	const struct tracerd_mapping *mapping;
	uint64_t pc;
	struct place place;
};

/* Counts from 0 the distinct pairs of the program's strings. */
static uint32_t index_of(struct table *indices, const char *scope, const char *name)
{
	struct {
		const char *scope, *name;
		uint32_t index;
	} like = {scope, name, indices->count};

	return TABLE_ROW(indices, &like, index)->index;
}

static const char *chain_frames(struct program *program, const struct code_location *location,
				const struct source_frame *last, const char *function)
{
	g_autoptr(GString) chain = g_string_new(NULL);

	for (const struct source_frame *frame = location->frames + location->count - 1;
	     frame > last; frame--)
		if (frame->function)
			g_string_append_printf(chain, "%s;", frame->function);
	return program_string(program, "%s%s", chain->str, function);
}

struct known_map {
	uint64_t pid;
	GArray *map;
};

char *generated_code_name(struct program *program, const struct tracerd_mapping *mapping,
			  uint64_t pc)
{
	uint32_t pid = mapping ? *DENSE_AT(&program->pid_of_mapping, uint32_t, mapping->id) : 0;
	struct known_map like = {.pid = pid ?: json_count_at(program->header, "pid")};
	struct known_map *known = TABLE_ROW(&program->jit_maps, &like, map);
	const char *text = known->map ? NULL
				      : tracerd_reader_note(program->reader, TRACERD_NOTE_JIT_MAP,
							    like.pid, NULL);

	if (text)
		known->map = OWNED(jit_map_parse(OWNED(g_strdup(text), g_free)), g_array_unref);
	return known->map ? jit_map_name(known->map, pc) : NULL;
}

/* frame is NULL for the program's own innermost one. */
static void locate(struct program *program, const struct entry *entry,
		   const struct source_frame *frame, struct place *place)
{
	const struct tracerd_mapping *mapping = entry->mapping;
	struct module *module = program_module(program, mapping);
	const struct code_location *location = module_locate(module, entry->pc);
	g_autofree char *generated =
		module ? NULL : generated_code_name(program, mapping, entry->pc);
	const char *path = module ? module_path(module) : mapping ? mapping->path : "";
	uint64_t bias = module ? module_bias(module) : *path ? mapping->start - mapping->offset : 0;
	const char *plus = *path ? "+" : "";

	frame = frame ?: location_own_frame(location);
	place->module = program_string(program, "%s", base_name(path));
	if (frame->function || generated)
		place->function = program_string(program, "%s", frame->function ?: generated);
	else if (location->entry)
		place->function = program_string(program, "%s%s0x%" PRIx64, place->module, plus,
						 location->entry - bias);
	else
		place->function =
			program_string(program, "%s (no symbol)", *path ? place->module : "code");
	place->frames = chain_frames(program, location, frame, place->function);
	if (frame->file && frame->line) {
		place->file = program_string(program, "%s", frame->file);
		place->line = frame->line;
		place->location =
			program_string(program, "%s:%u", base_name(frame->file), frame->line);
	} else {
		place->location = program_string(program, "%s%s0x%" PRIx64, place->module, plus,
						 entry->pc - bias);
	}
	path = program_string(program, "%s", path);
	place->function_index = index_of(&program->functions, path, place->function);
	place->line_index = index_of(&program->lines, place->file ?: path, place->location);
	if (frame + 1 < location->frames + location->count) {
		struct place *caller = SCOPE_NEW(struct place, 1);

		locate(program, entry, frame + 1, caller);
		place->inlined_at = caller;
	}
}

/* mapping may be NULL. */
static const struct place *place_at(struct program *program, const struct tracerd_mapping *mapping,
				    uint64_t pc)
{
	struct entry like = {.mapping = mapping, .pc = pc};
	struct entry *entry = TABLE_ROW(&program->places, &like, place);

	if (!entry->place.function)
		locate(program, entry, NULL, &entry->place);
	return &entry->place;
}

const struct place *place_of(struct program *program, const struct tracerd_instruction *instruction)
{
	const struct place **known =
		DENSE_AT(&program->place_by_instruction, const struct place *, instruction->index);

	if (!*known)
		*known = place_at(program, instruction->mapping, instruction->pc);
	return *known;
}

const struct place *place_in_stack(struct program *program, uint32_t space, struct call_stack stack,
				   size_t frame)
{
	uint64_t pc = stack_pc(stack, frame);

	return place_at(program, program_code_at(program, space, pc), pc);
}

json_t *place_to_json(const struct place *place)
{
	json_t *json = json_pack("{s:s, s:s, s:s, s:s*}", "function", place->function, "module",
				 place->module, "location", place->location, "file", place->file);

	if (place->line)
		json_set_count(json, "line", place->line);
	return json;
}
