#include "client/attach/output/hit_text.h"

#include "common/escape.h"

#include <inttypes.h>

#define MAX_CALLERS 4

struct hit_formatter {
	struct symbolizer *symbolizer;
	const struct tracerd_reader *reader;
	GHashTable *spaces; /* space -> struct module_set */
	GHashTable *hits;   /* thread -> the struct tracerd_event of its latest hit */
};

struct hit_formatter *hit_formatter_new(struct symbolizer *symbolizer,
					const struct tracerd_reader *reader)
{
	struct hit_formatter *formatter = g_new(struct hit_formatter, 1);

	*formatter = (struct hit_formatter){
		symbolizer, reader,
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_set_free),
		g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return formatter;
}

void hit_formatter_free(struct hit_formatter *formatter)
{
	g_hash_table_unref(formatter->spaces);
	g_hash_table_unref(formatter->hits);
	g_free(formatter);
}

static struct module_set *modules_of(struct hit_formatter *formatter, uint32_t space)
{
	struct module_set *set = g_hash_table_lookup(formatter->spaces, GUINT_TO_POINTER(space));

	if (!set)
		g_hash_table_insert(formatter->spaces, GUINT_TO_POINTER(space),
				    set = module_set_new());
	return set;
}

static void follow_mapping(struct hit_formatter *formatter, uint32_t space, uint32_t id)
{
	size_t size = 0;
	const void *note = tracerd_reader_note(formatter->reader, TRACERD_NOTE_MODULE, id, &size);
	struct module *module = symbolizer_module(
		formatter->symbolizer, tracerd_reader_mapping(formatter->reader, id), note, size);

	if (module)
		module_set_add(modules_of(formatter, space), module);
}

void hit_formatter_follow(struct hit_formatter *formatter, const struct tracerd_batch *batch,
			  const struct tracerd_record *event)
{
	if (event->kind == TRACERD_MAP)
		follow_mapping(formatter, batch->space, event->event->fields[0]);
	else if (event->kind == TRACERD_WATCH_HIT)
		g_hash_table_insert(formatter->hits, GUINT_TO_POINTER(batch->thread),
				    g_memdup2(event->event, sizeof(*event->event)));
}

static size_t find_stack(const struct tracerd_reader *reader, uint64_t snapshot,
			 const uint64_t **pcs)
{
	size_t size = 0;
	const uint64_t *id =
		tracerd_reader_note(reader, TRACERD_NOTE_SNAPSHOT_STACK, snapshot, &size);

	if (!id || size < sizeof(*id))
		return 0;
	*pcs = tracerd_reader_note(reader, TRACERD_NOTE_STACK, *id, &size);
	return *pcs ? size / sizeof(**pcs) : 0;
}

/* The line has named the innermost function at the access, so the callers begin after that. */
static void append_callers(struct hit_formatter *formatter, GString *out, uint32_t space,
			   uint64_t snapshot, uint64_t access_pc)
{
	const struct module_set *set = modules_of(formatter, space);
	const uint64_t *pcs = NULL;
	size_t count = find_stack(formatter->reader, snapshot, &pcs), shown = 0;

	for (size_t i = 0; i < count && shown < MAX_CALLERS; i++) {
		uint64_t pc = i ? pcs[i] - 1 : access_pc;
		const struct code_location *location = module_locate(module_set_find(set, pc), pc);

		for (size_t frame = !i; frame < location->count && shown < MAX_CALLERS;
		     frame++, shown++) {
			g_string_append(out, shown ? " < " : "  < ");
			append_escaped_text(out, location->frames[frame].function ?: "?");
		}
	}
}

void hit_formatter_append(struct hit_formatter *formatter, GString *out,
			  const struct tracerd_batch *batch, size_t index)
{
	const struct tracerd_event *hit =
		g_hash_table_lookup(formatter->hits, GUINT_TO_POINTER(batch->thread));

	if (!hit || (index + 1 < batch->count && batch->records[index + 1].kind <= TRACERD_FLUSH))
		return;
	if (hit->fields[3])
		g_string_append_printf(out, "  %c 0x%" PRIx64,
				       hit->fields[4] & TRACERD_HIT_VALUE_READ_LATER ? '~' : '=',
				       hit->fields[2]);
	if (hit->fields[4] & TRACERD_HIT_EXTENT_UNKNOWN)
		g_string_append(out, "  (extent unknown)");
	if (hit->fields[4] & TRACERD_HIT_CODE_READ_LATER)
		g_string_append(out, "  (generated code)");
	append_callers(formatter, out, batch->space, hit->fields[0],
		       batch->records[index].instruction->pc);
}
