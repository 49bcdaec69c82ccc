#include "client/report/framework/places.h"

#include "client/report/framework/output.h"
#include "client/symbols/symbols.h"

#include <inttypes.h>

struct places {
	struct trace *trace;
	struct symbolizer *symbolizer; /* made on first use */
	struct dense by_instruction;   /* const struct place * */
	GHashTable *by_pc;	       /* struct entry */
	GHashTable *functions, *lines; /* key -> index + 1 */
	GStringChunk *strings;
};

struct entry {
	const struct tracerd_mapping *mapping;
	uint64_t pc;
	struct place place;
};

static guint entry_hash(const void *key)
{
	const struct entry *entry = key;

	/* Forked children have the same code at the same addresses, each in its own mappings. */
	return g_int64_hash(&entry->pc) + (entry->mapping ? entry->mapping->id : 0) * 2654435761U;
}

static gboolean entry_equal(const void *a, const void *b)
{
	const struct entry *first = a, *second = b;

	return first->pc == second->pc && first->mapping == second->mapping;
}

struct places *places_new(struct trace *trace)
{
	struct places *places = SCOPE_NEW(struct places, 1);

	places->trace = trace;
	places->by_pc = g_hash_table_new_full(entry_hash, entry_equal, g_free, NULL);
	places->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	places->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	places->strings = g_string_chunk_new(1 << 16);
	return places;
}

void places_free(struct places *places)
{
	if (!places)
		return;
	if (places->symbolizer)
		symbolizer_free(places->symbolizer);
	g_hash_table_unref(places->by_pc);
	g_hash_table_unref(places->functions);
	g_hash_table_unref(places->lines);
	g_string_chunk_free(places->strings);
}

static void warn_of_file(void *trace, const char *message)
{
	trace_warn(trace, "%s", message);
}

struct symbolizer *places_symbolizer(struct places *places)
{
	if (!places->symbolizer)
		places->symbolizer = symbolizer_new(warn_of_file, places->trace);
	return places->symbolizer;
}

struct module *places_module(struct places *places, const struct tracerd_mapping *mapping)
{
	size_t size = 0;

	if (!mapping)
		return NULL;

	const void *note =
		tracerd_reader_note(places->trace->reader, TRACERD_NOTE_MODULE, mapping->id, &size);

	return symbolizer_module(places_symbolizer(places), mapping, note, size);
}

static G_GNUC_PRINTF(2, 3) const char *keep(struct places *places, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *escaped = g_utf8_validate(text, -1, NULL) ? NULL : escape_text(text);

	return g_string_chunk_insert_const(places->strings, escaped ? escaped : text);
}

/* Takes the key. */
static uint32_t index_of(GHashTable *indices, char *key)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(indices, key));

	if (!number)
		number = g_hash_table_size(indices) + 1;
	g_hash_table_insert(indices, key, GUINT_TO_POINTER(number));
	return number - 1;
}

static const char *chain_frames(struct places *places, const struct code_location *location,
				const struct source_frame *last, const char *function)
{
	g_autoptr(GString) chain = g_string_new(NULL);

	for (const struct source_frame *frame = location->frames + location->count - 1;
	     frame > last; frame--)
		if (frame->function)
			g_string_append_printf(chain, "%s;", frame->function);
	return keep(places, "%s%s", chain->str, function);
}

static void locate(struct places *places, struct entry *entry)
{
	struct place *place = &entry->place;
	const struct tracerd_mapping *mapping = entry->mapping;
	struct module *module = places_module(places, mapping);
	const struct code_location *location = module_locate(module, entry->pc);
	const struct source_frame *frame = location_own_frame(location);
	const char *path = module ? module_path(module) : mapping ? mapping->path : "";
	uint64_t bias = module ? module_bias(module) : *path ? mapping->start - mapping->offset : 0;
	const char *plus = *path ? "+" : "";

	place->module = keep(places, "%s", base_name(path));
	if (frame->function)
		place->function = keep(places, "%s", frame->function);
	else if (location->entry)
		place->function =
			keep(places, "%s%s0x%" PRIx64, place->module, plus, location->entry - bias);
	else
		place->function = keep(places, "%s (no symbol)", *path ? place->module : "code");
	place->frames = chain_frames(places, location, frame, place->function);
	if (frame->file && frame->line) {
		place->file = keep(places, "%s", frame->file);
		place->line = frame->line;
		place->location = keep(places, "%s:%u", base_name(frame->file), frame->line);
	} else {
		place->location =
			keep(places, "%s%s0x%" PRIx64, place->module, plus, entry->pc - bias);
	}
	place->function_index =
		index_of(places->functions, g_strjoin("\n", path, place->function, NULL));
	place->line_index =
		index_of(places->lines,
			 g_strjoin("\n", place->file ? place->file : path, place->location, NULL));
}

const struct place *places_at(struct places *places, const struct tracerd_mapping *mapping,
			      uint64_t pc)
{
	struct entry key = {.mapping = mapping, .pc = pc};
	struct entry *entry = g_hash_table_lookup(places->by_pc, &key);

	if (!entry) {
		entry = g_memdup2(&key, sizeof(key));
		locate(places, entry);
		g_hash_table_add(places->by_pc, entry);
	}
	return &entry->place;
}

const struct place *places_of(struct places *places, const struct tracerd_instruction *instruction)
{
	const struct place **known =
		DENSE_AT(&places->by_instruction, const struct place *, instruction->index);

	if (!*known)
		*known = places_at(places, instruction->mapping, instruction->pc);
	return *known;
}

json_t *place_to_json(const struct place *place)
{
	json_t *json = json_pack("{s:s, s:s, s:s, s:s*}", "function", place->function, "module",
				 place->module, "location", place->location, "file", place->file);

	if (place->line)
		json_set_count(json, "line", place->line);
	return json;
}
