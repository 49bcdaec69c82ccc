/* trace-report address: what is known of an address or a variable, and the last accesses to it. */
#include "client/model/history/history.h"
#include "client/model/where.h"
#include "client/report/framework/analysis.h"
#include "client/symbols/data/paths.h"

#define MOST_SHOWN 10000

static int top = 5;
static char *where_text;
static struct where where;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Accesses to show (default: 5)", "N"},
	G_OPTION_ENTRY_NULL,
};

/* In one address space. */
struct spot {
	uint64_t start, size; /* size is 0 until the name has been found */
	unsigned modules_tried;
	uint64_t reads, writes;
	struct past_access last_write, *latest; /* the latter is a ring of `top` */
	bool is_told;
};

struct state {
	struct trace *trace;
	struct findings *findings;
	struct dense spots;
	json_t *results;
	GError *absence;
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	if (top < 1 || top > MOST_SHOWN)
		return fail(error, ERROR_USAGE, "--top must be from 1 to %d", MOST_SHOWN);
	return where_parse(where_text, 1, &where, error);
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct state *state = SCOPE_NEW(struct state, 1);

	state->trace = trace;
	objects_new(trace->program);
	state->findings = findings_new(trace->program);
	state->results = OWNED(json_array(), json_decref);
	OWNED(&state->absence, g_clear_error);
	return state;
}

static void find_name(struct state *state, const struct space *space, struct spot *spot)
{
	g_autoptr(ModuleSet) modules = module_set_new();
	g_auto(DataPath) path = {0};

	FOR_EACH_POINTER (const struct tracerd_mapping, mapping, space->code)
		if (program_module(state->trace->program, mapping))
			module_set_add(modules, program_module(state->trace->program, mapping));
	if (spot->modules_tried == module_set_count(modules))
		return;
	spot->modules_tried = module_set_count(modules);
	g_clear_error(&state->absence);
	if (!data_path_find(modules, where.symbol, 0, &path, &state->absence))
		return;
	if (path.is_thread_local || path.offsets->len) {
		fail(&state->absence, ERROR_USAGE,
		     "'%s' %s; give an address, or record with trace-attach --watch", where.symbol,
		     path.is_thread_local
			     ? "is thread-local"
			     : "goes through a pointer, whose value a trace does not have");
		return;
	}
	spot->start = path.start + where.offset;
	spot->size = where.length ?: path.size > where.offset ? path.size - where.offset : 1;
}

static struct spot *spot_of(struct state *state, const struct tracerd_batch *batch)
{
	struct spot *spot = DENSE_AT(&state->spots, struct spot, batch->space);

	if (!where.symbol) {
		spot->start = where.offset;
		spot->size = where.length;
	}
	return spot;
}

static void note_access(struct state *state, struct spot *spot, const struct tracerd_batch *batch,
			const struct tracerd_record *record)
{
	spot->latest = spot->latest ?: SCOPE_NEW(struct past_access, top);

	struct past_access *access = &spot->latest[(spot->reads + spot->writes) % top];

	past_access_take(access, state->trace->program, batch, record);
	*(access->is_write ? &spot->writes : &spot->reads) += 1;
	if (access->is_write)
		spot->last_write = *access;
}

/* As things are at a crash, or just before the process ends. */
static void tell(struct state *state, struct spot *spot, uint32_t space, uint32_t pid)
{
	struct program *program = state->trace->program;
	const struct heap *heap = program_space(program, space)->heap;
	uint64_t count = spot->reads + spot->writes;

	if (!spot->size || spot->is_told)
		return;
	spot->is_told = true;

	g_autofree char *name = address_name(program, space, spot->start);
	json_t *latest = json_array();
	json_t *result =
		json_pack("{sIsosIso*sIsIso*so}", "pid", (json_int_t)pid, "address",
			  json_address(spot->start), "size", (json_int_t)spot->size, "object",
			  name ? json_text(name) : NULL, "reads", (json_int_t)spot->reads, "writes",
			  (json_int_t)spot->writes, "last_write",
			  past_access_to_json(program, &spot->last_write), "accesses", latest);

	for (uint64_t i = 1; i <= MIN(count, (uint64_t)top); i++)
		json_array_append_new(
			latest, past_access_to_json(program, &spot->latest[(count - i) % top]));

	enum object_kind kind = objects_at(program->objects, space, spot->start)->object->kind;

	if (kind != OBJECT_GLOBAL && kind != OBJECT_STACK)
		finding_find_block(result, program, heap, spot->start, true);
	json_array_append_new(state->results, result);
}

static void take_event(struct state *state, struct spot *spot, const struct tracerd_batch *batch,
		       const struct tracerd_record *record)
{
	const struct space *space = program_space(state->trace->program, batch->space);

	if (record->kind == TRACERD_CRASH ||
	    (record->kind == TRACERD_THREAD_END && space->heap->threads == 1 &&
	     record->event->fields[0] != TRACERD_END_EXEC))
		tell(state, spot, batch->space, batch->pid);
	findings_follow(state->findings, batch, record);
	if (!spot->size && record->kind <= TRACERD_MAP)
		find_name(state, space, spot);
}

static void take(struct state *state, const struct tracerd_batch *batch, bool is_selected)
{
	struct spot *spot = spot_of(state, batch);

	is_selected &= batch->time >= history_begins(state->trace->program);
	FOR_EACH_RECORD (record, batch) {
		if (is_selected && spot->size && record_touches(record, spot->start, spot->size))
			note_access(state, spot, batch, record);
		if (record_is_event(record))
			take_event(state, spot, batch, record);
		else if (state->trace->exact && record_is_read_or_write(record) &&
			 access_changes_calls(record))
			calls_follow(state->trace->program, batch->thread, record);
	}
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	take(state, batch, true);
	return true;
}

static void skip(void *state, const struct tracerd_batch *batch)
{
	take(state, batch, false);
}

static json_t *finish(void *pointer, GError **error)
{
	struct state *state = pointer;

	/* A trace that was cut short has no ends. */
	for (uint32_t space = 0; state->trace->damage && space < state->spots.count; space++)
		if (program_space(state->trace->program, space)->heap->threads)
			tell(state, DENSE_AT(&state->spots, struct spot, space), space,
			     json_count_at(state->trace->header, "pid"));
	if (!json_array_size(state->results) && state->absence) {
		fail(error, ERROR_USAGE, "%s", state->absence->message);
		return NULL;
	}
	return json_pack("{sosO}", "where", json_text(where_text), "processes", state->results);
}

static void print_process(FILE *out, const json_t *process, bool is_exact)
{
	const json_t *write = json_at(process, "last_write");
	uint64_t reads = json_count_at(process, "reads"), writes = json_count_at(process, "writes");

	fputc('\n', out);
	print_line(out, "%s in process %" PRIu64 ": %s", json_text_at(process, "address"),
		   json_count_at(process, "pid"),
		   json_at(process, "object") ? json_text_at(process, "object")
					      : "nothing is mapped there");
	finding_print_block(out, process);
	print_line(out, "The trace has %s read%s and %s write%s of it%s", count_text(reads),
		   plural(reads), count_text(writes), plural(writes),
		   is_exact ? "." : ", and not every access.");
	if (write)
		past_access_print(out, "the last write: a ", write);
	FOR_EACH_JSON (access, json_at(process, "accesses"))
		if (!json_equal(access, write))
			past_access_print(
				out, access_index ? "an earlier access: a " : "the last access: a ",
				access);
}

static void print(const json_t *result, FILE *out)
{
	FOR_EACH_JSON (process, json_at(result, "processes"))
		print_process(out, process, json_is_true(json_at(result, "trace.exact")));
}

struct analysis address_analysis = {
	.name = "address",
	.summary = "What is at an address or a variable, and who last read or wrote it",
	.flags = ANALYSIS_ESTIMATES,
	.operand = &where_text,
	.operand_name = "WHERE",
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.skip = skip,
	.finish = finish,
	.print = print,
};
