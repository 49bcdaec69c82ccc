/* Basic-block vectors for SimPoint, in the format of Valgrind's exp-bbv. */
#include "client/common/memory.h"
#include "client/report/framework/job.h"
#include "client/report/framework/output.h"
#include "client/report/framework/places.h"
#include "client/report/framework/report.h"
#include "common/cleanup.h"
#include "common/error.h"
#include "common/quantity.h"

#include <inttypes.h>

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
	if (interval_option && !parse_count(interval_option, &interval, error)) {
		g_prefix_error(error, "--interval: ");
		return false;
	}
	return interval || fail(error, ERROR_USAGE, "--interval must be at least 1");
}

static void *start(struct trace *trace, GError **error)
{
	int pc_fd = pc_path ? output_open(pc_path, error) : -1;

	if (pc_path && pc_fd < 0)
		return NULL;

	struct bbv *bbv = g_new0(struct bbv, 1);

	bbv->trace = trace;
	bbv->blocks = g_array_set_size(g_array_new(false, true, sizeof(struct basic_block)), 1);
	bbv->touched = g_array_new(false, false, sizeof(uint32_t));
	bbv->left = interval;
	bbv->vectors = report_wants_json() ? json_array() : NULL;
	bbv->pcs = pc_path ? fdopen(pc_fd, "w") : NULL;
	return bbv;
}

static void bbv_free(void *state)
{
	struct bbv *bbv = state;

	g_array_unref(bbv->blocks);
	g_array_unref(bbv->touched);
	g_free(bbv->ids.items);
	g_free(bbv->current.items);
	json_decref(bbv->vectors);
	g_clear_pointer(&bbv->pcs, fclose);
	g_free(bbv);
}

static int by_id(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

static void end_interval(struct bbv *bbv)
{
	json_t *vector = bbv->vectors ? json_array() : NULL;

	g_array_sort(bbv->touched, by_id);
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

	for (size_t i = 0; i < batch->count; i++) {
		const struct tracerd_record *record = &batch->records[i];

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
			   places_of(bbv->trace->places, entry)->function);
	}
	if (bbv->pcs && (fflush(bbv->pcs) || ferror(bbv->pcs))) {
		fail_errno(error, "cannot write %s", pc_path);
		return NULL;
	}
	return json_pack("{s:I, s:I, s:I, s:I, s:O*}", "interval", (json_int_t)interval,
			 "intervals", (json_int_t)bbv->intervals, "instructions",
			 (json_int_t)bbv->instructions, "blocks", (json_int_t)bbv->blocks->len - 1,
			 "vectors", bbv->vectors);
}

static bool present(const json_t *report, G_GNUC_UNUSED GError **error)
{
	if (report_wants_json()) {
		json_dumpf(report, stdout, JSON_COMPACT);
		putchar('\n');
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
	.free = bbv_free,
	.present = present,
};
