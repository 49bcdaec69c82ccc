#include "client/report/analyses/counts/counts.h"
#include "client/report/framework/x86/names.h"

static int top = 10;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top,
	 "Rows of opcodes, syscalls and gathers in the text (default: 10; 0: all)", "N"},
	{0},
};

static const char *const counter_names[COUNTERS] = {
	[TRACERD_INSTR] = "instructions",
	[TRACERD_READ] = "reads",
	[TRACERD_WRITE] = "writes",
	[TRACERD_PREFETCH] = "prefetches",
	[TRACERD_FLUSH] = "flushes",
	[COUNTER_READ_BYTES] = "read_bytes",
	[COUNTER_WRITE_BYTES] = "write_bytes",
	[COUNTER_SYSCALLS] = "syscalls",
	[COUNTER_SIGNALS] = "signals",
	[COUNTER_SAMPLES] = "samples",
	[COUNTER_WATCH_HITS] = "watch_hits",
	[COUNTER_LOST] = "lost",
};

static json_t *with_tally(json_t *object, const struct tally *tally)
{
	return counters_to_json(&(struct counters){counter_names, COUNTERS, 0}, tally, object);
}

static void add_threads(json_t *result, struct counts *counts)
{
	json_t *rows = json_array();
	struct tally sum = {0};

	for (size_t i = 0; i < counts->threads.count; i++) {
		const struct thread_tally *thread =
			DENSE_AT(&counts->threads, struct thread_tally, i);

		if (!thread->tally.batches)
			continue;
		add_counts(&sum, &thread->tally, sizeof(sum));

		json_t *row = thread_to_json(counts->trace->program, i);

		json_object_set_new(row, "name", json_text(thread->name));
		json_array_append_new(rows, with_tally(row, &thread->tally));
	}
	json_object_set_new(with_tally(result, &sum), "threads", rows);
}

static json_t *window_rows(const struct counts *counts)
{
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_ROW (const struct window_tally, row, &counts->windows)
		json_array_append_new(
			rows, with_tally(json_pack("{s:I}", "window", (json_int_t)row->window),
					 &row->tally));
	return json_sorted(rows, "window", false, 0);
}

static void add_to(json_t *mix, const char *name, uint64_t count)
{
	json_set_count(mix, name, json_integer_value(json_object_get(mix, name)) + count);
}

/* Rows of name, count and share from an object of counts: the most frequent first, then by name. */
static json_t *mix_rows(json_t *mix)
{
	g_autoptr(GList) names = NULL;
	g_autoptr(json_t) rows = json_array();
	const char *name = NULL;
	json_t *count = NULL;
	double total = 0;

	json_object_foreach (mix, name, count) {
		names = g_list_insert_sorted(names, (void *)name, (GCompareFunc)strcmp);
		total += json_number_value(count);
	}
	for (const GList *next = names; next; next = next->next) {
		count = json_object_get(mix, next->data);
		json_array_append_new(rows, json_pack("{s:s, s:O, s:f}", "name", next->data,
						      "count", count, "share",
						      json_number_value(count) / MAX(total, 1)));
	}
	return json_sorted(rows, "count", true, 0);
}

static json_t *syscall_rows(const struct counts *counts)
{
	g_autoptr(json_t) mix = json_object();

	FOR_EACH_ROW (const struct syscall_tally, row, &counts->syscalls) {
		g_autofree char *name = syscall_name(row->number, row->is_i386);

		add_to(mix, name, row->calls);
	}
	return mix_rows(mix);
}

static json_t *with_gathers(json_t *object, const struct runs *tally)
{
	json_set_count(object, "count", tally->count);
	json_set_count(object, "lanes", tally->lanes);
	json_set_count(object, "lines", tally->lines);
	json_object_set_new(object, "mean_lanes", json_real(share_of(tally->lanes, tally->count)));
	json_object_set_new(object, "mean_lines", json_real(share_of(tally->lines, tally->count)));
	return object;
}

/* A gather with an empty mask left no record, so those are what the others do not add up to. */
static json_t *histogram(uint64_t *buckets, size_t count, uint64_t total)
{
	while (count > 1 && !buckets[count - 1])
		count--;
	for (size_t i = 1; i < count; i++)
		total -= MIN(total, buckets[i]);
	buckets[0] = total;
	return json_counts(buckets, count);
}

static void add_instructions(json_t *result, struct counts *counts)
{
	g_autoptr(json_t) mix = json_object();
	g_autoptr(json_t) sites = json_array();
	struct runs gathers = {0};
	uint64_t distinct = 0;

	FOR_EACH_ITEM (const struct instruction_tally, tally, counts->instructions.items,
		       counts->instructions.count) {
		if (!tally->runs.count)
			continue;
		distinct++;
		add_to(mix, mnemonic_of(tally->instruction), tally->runs.count);
		if (!(tally->instruction->flags & TRACERD_INSTRUCTION_GATHER))
			continue;

		json_t *site = place_to_json(place_of(counts->trace->program, tally->instruction));

		json_object_set_new(site, "pc", json_address(tally->instruction->pc));
		json_object_set_new(site, "opcode", json_string(mnemonic_of(tally->instruction)));
		json_array_append_new(sites, with_gathers(site, &tally->runs));
		add_counts(&gathers, &tally->runs, sizeof(gathers));
	}
	json_set_count(result, "distinct_instructions", distinct);
	json_object_set_new(result, "opcode_mix", mix_rows(mix));
	json_object_set_new(
		result, "gathers",
		with_gathers(json_pack("{s:o, s:o, s:o}", "by_lanes",
				       histogram(counts->by_lanes, G_N_ELEMENTS(counts->by_lanes),
						 gathers.count),
				       "by_lines",
				       histogram(counts->by_lines, G_N_ELEMENTS(counts->by_lines),
						 gathers.count),
				       "sites", json_sorted(sites, "count", true, 0)),
			     &gathers));
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct counts *counts = state;
	json_t *result = json_pack("{s:o, s:O?}", "engine", json_text(trace_engine(counts->trace)),
				   "fallback", json_at(counts->trace->footer, "fallback"));

	counts_settle(counts);
	add_threads(result, counts);
	json_object_set_new(result, "windows", window_rows(counts));
	json_object_set_new(result, "syscall_mix", syscall_rows(counts));
	add_instructions(result, counts);
	return result;
}

static json_t *summed_mix(const json_t *results, const char *member)
{
	g_autoptr(json_t) mix = json_object();

	FOR_EACH_JSON (result, results)
		FOR_EACH_JSON (row, json_at(result, member))
			add_to(mix, json_text_at(row, "name"), json_count_at(row, "count"));
	return mix_rows(mix);
}

static void combine(json_t *total, const json_t *results)
{
	struct tally sum = {0};
	struct runs gathers = {0};

	FOR_EACH_JSON (result, results) {
		for (size_t c = 0; c < COUNTERS; c++)
			sum.of[c] += json_count_at(result, counter_names[c]);
		gathers.count += json_count_at(result, "gathers.count");
		gathers.lanes += json_count_at(result, "gathers.lanes");
		gathers.lines += json_count_at(result, "gathers.lines");
	}
	with_tally(total, &sum);
	json_object_set_new(total, "syscall_mix", summed_mix(results, "syscall_mix"));
	json_object_set_new(total, "opcode_mix", summed_mix(results, "opcode_mix"));
	json_object_set_new(total, "gathers", with_gathers(json_object(), &gathers));
}

static void print_top(FILE *out, const char *title, const json_t *rows,
		      const struct column *columns)
{
	g_autoptr(json_t) first = json_sorted(rows, "count", true, top);
	size_t all = json_array_size(rows);

	print_table(out, title, first, columns);
	if (all > json_array_size(first))
		fprintf(out, "  and %zu more\n", all - json_array_size(first));
}

static void print_totals(const json_t *result, FILE *out)
{
	static const struct column totals[] = {
		{"instructions", "instructions", COLUMN_COUNT},
		{"  distinct", "distinct_instructions", COLUMN_COUNT},
		{"reads", "reads", COLUMN_COUNT},
		{"  bytes", "read_bytes", COLUMN_BYTES},
		{"writes", "writes", COLUMN_COUNT},
		{"  bytes", "write_bytes", COLUMN_BYTES},
		{"prefetches", "prefetches", COLUMN_COUNT},
		{"flushes", "flushes", COLUMN_COUNT},
		{"syscalls", "syscalls", COLUMN_COUNT},
		{"signals", "signals", COLUMN_COUNT},
		{"samples", "samples", COLUMN_COUNT},
		{"watch hits", "watch_hits", COLUMN_COUNT},
		{"lost", "lost", COLUMN_COUNT},
		{0},
	};
	static const char *const rare[] = {"prefetches", "flushes", "signals", "samples",
					   "watch_hits"};
	g_autoptr(json_t) shown = json_copy((json_t *)result);

	for (size_t i = 0; i < G_N_ELEMENTS(rare); i++)
		if (!json_count_at(shown, rare[i]))
			json_object_del(shown, rare[i]);
	if (*json_text_at(result, "fallback"))
		print_line(out, "It fell back to stepping: %s", json_text_at(result, "fallback"));
	print_fields(out, shown, totals);
}

// clang-format off
#define MAIN_COUNTS {"instructions", "instructions", COLUMN_COUNT}, {"reads", "reads", COLUMN_COUNT}, \
	{"writes", "writes", COLUMN_COUNT}, {"lost", "lost", COLUMN_COUNT}
// clang-format on

static void print(const json_t *result, FILE *out)
{
	static const struct column threads[] = {
		{"T", "thread", COLUMN_ID},    {"pid", "pid", COLUMN_ID},
		{"tid", "tid", COLUMN_ID},     MAIN_COUNTS,
		{"name", "name", COLUMN_TEXT}, {0},
	};
	static const struct column windows[] = {{"window", "window", COLUMN_ID}, MAIN_COUNTS, {0}};
	static const struct column mix[] = {
		{"count", "count", COLUMN_COUNT},
		{"share", "share", COLUMN_PERCENT},
		{"name", "name", COLUMN_TEXT},
		{0},
	};
	static const struct column gathers[] = {
		{"count", "count", COLUMN_COUNT},
		{"active lanes", "mean_lanes", COLUMN_REAL},
		{"cache lines", "mean_lines", COLUMN_REAL},
		{"opcode", "opcode", COLUMN_TEXT},
		{"location", "location", COLUMN_TEXT},
		{"function", "function", COLUMN_TEXT},
		{0},
	};

	print_totals(result, out);
	print_table(out, "Threads", json_at(result, "threads"), threads);
	if (json_array_size(json_at(result, "windows")) > 1)
		print_table(out, "Windows", json_at(result, "windows"), windows);
	print_top(out, "Opcodes", json_at(result, "opcode_mix"), mix);
	print_top(out, "Syscalls", json_at(result, "syscall_mix"), mix);
	if (json_count_at(result, "gathers.count")) {
		fputs("\nGathers and scatters, with the means for one", out);
		print_fields(out, json_at(result, "gathers"), gathers);
		print_top(out, NULL, json_at(result, "gathers.sites"), gathers);
	}
}

struct analysis counts_analysis = {
	.name = "counts",
	.summary = "Totals, by thread and window; opcodes, syscalls and gathers",
	.flags = ANALYSIS_ESTIMATES,
	.options = options,
	.want = TRACERD_WANT_BLOCKS | TRACERD_WANT_VARYING_ACCESSES | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_PER_THREAD,
	.start = counts_start,
	.consume = counts_consume,
	.absorb = counts_absorb,
	.scale = counts_scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"instructions", "reads", "writes", "lost", NULL},
	.combine = combine,
};
