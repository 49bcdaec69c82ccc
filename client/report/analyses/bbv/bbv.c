/* Basic-block vectors for SimPoint, in the format of Valgrind's exp-bbv. */
#include "client/report/framework/analysis.h"

static char *interval_option, *pc_path;
static gboolean partial;
static uint64_t interval = 100000000;

static const GOptionEntry options[] = {
	{"interval", 'i', 0, G_OPTION_ARG_STRING, &interval_option,
	 "Instructions in each vector (default: 100000000)", "N"},
	{"partial", 0, 0, G_OPTION_ARG_NONE, &partial, "Keep the short interval at the end", NULL},
	{"pc-file", 0, 0, G_OPTION_ARG_FILENAME, &pc_path,
	 "Write each block's address and function here", "FILE"},
	{0},
};

struct basic_block {
	const struct tracerd_instruction *entry;
	uint64_t instructions; /* in this interval */
};

struct bbv {
	struct trace *trace;
	GArray *blocks;	      /* by id, from 1 */
	GArray *touched;      /* the ids with instructions in this interval */
	struct dense ids;     /* by the index of a block's first instruction */
	struct dense current; /* by thread: its block's id, or 0 after a branch */
	uint64_t left;	      /* of this interval */
	uint64_t instructions, intervals;
	json_t *vectors; /* NULL unless they are wanted as JSON */
	FILE *pcs;
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	return option_number("--interval", interval_option, parse_count, &interval, error) &&
	       (interval || fail(error, ERROR_USAGE, "--interval must be at least 1"));
}

static void *start(struct trace *trace, GError **error)
{
	struct bbv *bbv = SCOPE_NEW(struct bbv, 1);

	bbv->trace = trace;
	bbv->blocks = g_array_set_size(SCOPE_ARRAY(struct basic_block), 1);
	bbv->touched = SCOPE_ARRAY(uint32_t);
	bbv->left = interval;
	bbv->vectors = settings.json ? OWNED(json_array(), json_decref) : NULL;
	return !pc_path || (bbv->pcs = output_fopen(pc_path, error)) ? bbv : NULL;
}

static void end_interval(struct bbv *bbv)
{
	json_t *vector = bbv->vectors ? json_array() : NULL;

	SORT_NUMBERS(bbv->touched);
	for (guint i = 0; i < bbv->touched->len; i++) {
		uint32_t id = g_array_index(bbv->touched, uint32_t, i);
		struct basic_block *block = &g_array_index(bbv->blocks, struct basic_block, id);

		if (vector)
			json_array_append_new(vector, json_pack("[I, I]", (json_int_t)id,
								(json_int_t)block->instructions));
		else
			printf("%s:%u:%" PRIu64 "   ", i ? "" : "T", id, block->instructions);
		block->instructions = 0;
	}
	if (vector)
		json_array_append_new(bbv->vectors, vector);
	else
		putchar('\n');
	g_array_set_size(bbv->touched, 0);
	bbv->intervals++;
	bbv->left = interval;
}

static uint32_t id_of(struct bbv *bbv, const struct tracerd_instruction *entry)
{
	uint32_t *id = DENSE_AT(&bbv->ids, uint32_t, entry->index);

	if (!*id) {
		*id = bbv->blocks->len;
		g_array_append_vals(bbv->blocks, &(struct basic_block){.entry = entry}, 1);
	}
	return *id;
}

/* A trace's own blocks depend on the engine, so they are cut again: at every branch. */
static uint32_t count_run(struct bbv *bbv, uint32_t id, const struct tracerd_record *run)
{
	for (size_t i = 0; i < run->size; i++) {
		const struct tracerd_instruction *instruction = run->block->instructions[i];

		if (!id)
			id = id_of(bbv, instruction);
		if (!g_array_index(bbv->blocks, struct basic_block, id).instructions++)
			g_array_append_val(bbv->touched, id);
		if (instruction->branch)
			id = 0;
		if (!--bbv->left)
			end_interval(bbv);
	}
	bbv->instructions += run->size;
	return id;
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct bbv *bbv = state;
	uint32_t *current = DENSE_AT(&bbv->current, uint32_t, batch->thread);

	FOR_EACH_RECORD (record, batch) {

		if (record->kind == TRACERD_BLOCK)
			*current = count_run(bbv, *current, record);
		else if (record->kind == TRACERD_WINDOW_START ||
			 (record->kind == TRACERD_SIGNAL && record->event->fields[4]))
			*current = 0;
	}
	return !ferror(stdout) || fail_errno(error, "cannot write the vectors");
}

static json_t *finish(void *state, GError **error)
{
	struct bbv *bbv = state;

	if (partial && bbv->touched->len)
		end_interval(bbv);
	if (!bbv->intervals)
		trace_warn(bbv->trace,
			   "its %" PRIu64
			   " instructions do not fill one interval; lower --interval",
			   bbv->instructions);
	for (guint id = 1; bbv->pcs && id < bbv->blocks->len; id++) {
		const struct tracerd_instruction *entry =
			g_array_index(bbv->blocks, struct basic_block, id).entry;

		print_line(bbv->pcs, "F:%u:%" PRIx64 ":%s", id, entry->pc,
			   place_of(bbv->trace->program, entry)->function);
	}
	if (bbv->pcs && !output_fclose(bbv->pcs, pc_path, error))
		return NULL;
	return json_pack("{s:I, s:I, s:I, s:I, s:O*}", "interval", (json_int_t)interval,
			 "intervals", (json_int_t)bbv->intervals, "instructions",
			 (json_int_t)bbv->instructions, "blocks", (json_int_t)bbv->blocks->len - 1,
			 "vectors", bbv->vectors);
}

static bool present(const json_t *report, G_GNUC_UNUSED GError **error)
{
	if (settings.json) {
		print_json(stdout, report, JSON_COMPACT);
	} else {
		printf("# Total intervals: %" PRIu64 " (Interval Size %" PRIu64 ")\n"
		       "# Total instructions: %" PRIu64 "\n",
		       json_count_at(report, "intervals"), interval,
		       json_count_at(report, "instructions"));
	}
	return true;
}

struct analysis bbv_analysis = {
	.name = "bbv",
	.summary = "Basic-block vectors, for choosing a region with SimPoint",
	.flags = ANALYSIS_STREAMS | ANALYSIS_ONE_FILE,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_BLOCKS | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.finish = finish,
	.present = present,
};
