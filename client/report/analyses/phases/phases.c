/* trace-report phases: where a run's behaviour changes, and what is busiest in between. */
#include "client/report/analyses/phases/phases.h"

#include "client/report/analyses/phases/split.h"

/* Slices of time double in length with the time, so that a run has 64 to 128 of its last one's. */
#define SLICE_BITS 7
#define SHORTEST_SLICE_BITS 16
#define WHOLE_RUN_ROWS 12

enum subject_kind {
	FUNCTIONS,
	OBJECTS,
};

static int top = 3;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Rows for each phase (default: 3; 0: all)", "N"},
	{0},
};

/* The accesses of a function, or to an object, in a slice. */
struct tally {
	uint64_t start, kind, index;
	const void *subject; /* a place or an object */
	uint64_t accesses;
};

struct pending {
	const struct tracerd_instruction *instruction;
	uint64_t accesses;
};

struct phases {
	struct trace *trace;
	uint64_t start, latest;			/* of the present slice, and of all records */
	struct dense by_instruction, by_object; /* in that slice, and not in the tallies yet */
	struct table tallies;
	size_t first_open, first_unscaled; /* rows there */
	GArray *starts;			   /* of the phases, once they are found */
};

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct phases *phases = SCOPE_NEW(struct phases, 1);

	phases->trace = trace;
	return phases;
}

static uint64_t slice_length(uint64_t time)
{
	return UINT64_C(1) << MAX((int)g_bit_storage(time) - SLICE_BITS, SHORTEST_SLICE_BITS);
}

static void add_tally(struct phases *phases, enum subject_kind kind, uint64_t index,
		      const void *subject, uint64_t *accesses)
{
	struct tally like = {phases->start, kind, index, .subject = subject};

	TABLE_ROW(&phases->tallies, &like, subject)->accesses += *accesses;
	*accesses = 0;
}

static void settle(struct phases *phases)
{
	struct trace *trace = phases->trace;
	uint64_t *by_object = phases->by_object.items;

	FOR_EACH_ITEM (struct pending, pending, phases->by_instruction.items,
		       phases->by_instruction.count) {
		const struct place *place =
			pending->accesses ? place_of(trace->program, pending->instruction) : NULL;

		if (place)
			add_tally(phases, FUNCTIONS, place->function_index, place,
				  &pending->accesses);
	}
	for (size_t i = 0; i < phases->by_object.count; i++)
		if (by_object[i])
			add_tally(phases, OBJECTS, i, objects_get(trace->objects, i),
				  &by_object[i]);
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct phases *phases = state;
	struct trace *trace = phases->trace;

	phases->latest = MAX(phases->latest, batch->time);
	if (phases->latest - phases->start >= slice_length(phases->start)) {
		settle(phases);
		phases->start = phases->latest & -slice_length(phases->latest);
		phases->first_open = phases->tallies.count;
	}
	FOR_EACH_RECORD (access, batch) {
		if (!record_is_read_or_write(access))
			continue;

		const struct object *field = field_of(trace->objects, batch, access);

		if (!selects_access(trace, access->instruction, field))
			continue;

		struct pending *pending = DENSE_AT(&phases->by_instruction, struct pending,
						   access->instruction->index);

		*pending = (struct pending){access->instruction, pending->accesses + 1};
		++*DENSE_AT(&phases->by_object, uint64_t, field->whole->index);
	}
	return true;
}

static void scale(void *state, struct scaler *scaler)
{
	struct phases *phases = state;

	settle(phases);
	scale_rows(scaler, &phases->tallies, scaler->is_last ? 0 : phases->first_unscaled,
		   MEMBER_OF(struct tally, accesses));
	phases->first_unscaled = phases->first_open;
}

/* Their sums over [from, to), the largest first. */
static GArray *rank(const struct phases *phases, enum subject_kind kind, uint64_t from, uint64_t to)
{
	GArray *sums = g_array_new(false, true, sizeof(struct tally));

	FOR_EACH_ROW (const struct tally, tally, &phases->tallies) {
		if (tally->kind != kind || tally->start < from || tally->start >= to)
			continue;
		g_array_set_size(sums, MAX(sums->len, tally->index + 1));

		struct tally *sum = &g_array_index(sums, struct tally, tally->index);

		*sum = (struct tally){0, kind, tally->index, tally->subject,
				      sum->accesses + tally->accesses};
	}
	RANK_BY(sums, struct tally, accesses);
	return sums;
}

static GArray *find_starts(const struct phases *phases)
{
	g_autoptr(GArray) profiles = g_array_new(false, true, sizeof(struct profile));
	struct dense *columns = SCOPE_NEW(struct dense, SUBJECT_KINDS); /* by index */

	for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++) {
		g_autoptr(GArray) ranked = rank(phases, kind, 0, UINT64_MAX);

		for (size_t i = 0; i < MIN(ranked->len, SUBJECTS_OF_A_KIND - 1); i++)
			if (g_array_index(ranked, struct tally, i).accesses)
				*DENSE_AT(&columns[kind], uint8_t,
					  g_array_index(ranked, struct tally, i).index) = i + 1;
	}
	FOR_EACH_ROW (const struct tally, tally, &phases->tallies) {
		uint64_t start = tally->start & -slice_length(phases->latest);

		if (!tally->accesses)
			continue;
		if (!profiles->len ||
		    g_array_index(profiles, struct profile, profiles->len - 1).start != start)
			g_array_append_vals(profiles, &(struct profile){.start = start}, 1);
		g_array_index(profiles, struct profile, profiles->len - 1)
			.accesses[tally->kind][*DENSE_AT(&columns[tally->kind], uint8_t,
							 tally->index)] += (double)tally->accesses;
	}
	return split_into_phases(profiles);
}

/* Adds "accesses", and the tables "functions" and "objects". */
static json_t *describe(const struct phases *phases, uint64_t from, uint64_t to, size_t most,
			json_t *json)
{
	for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++) {
		g_autoptr(GArray) ranked = rank(phases, kind, from, to);
		json_t *rows = json_array();
		uint64_t all = 0;

		FOR_EACH (const struct tally, sum, ranked)
			all += sum->accesses;
		FOR_EACH_ITEM (const struct tally, sum, ranked->data, MIN(ranked->len, most)) {
			const struct place *place = sum->subject;

			if (!sum->accesses)
				break;

			json_t *row =
				kind == FUNCTIONS
					? json_pack("{s:s s:s}", "function", place->function,
						    "module", place->module)
					: json_pack("{s:o}", "name",
						    json_text(object_name(phases->trace->objects,
									  sum->subject)));

			json_object_set_new(row, "share", json_real(share_of(sum->accesses, all)));
			json_array_append_new(rows, row);
		}
		json_set_count(json, "accesses", all);
		json_object_set_new(json, kind == FUNCTIONS ? "functions" : "objects", rows);
	}
	return json;
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct phases *phases = state;

	settle(phases);
	phases->starts = phases->starts ?: find_starts(phases);

	json_t *result = describe(phases, 0, UINT64_MAX, WHOLE_RUN_ROWS, json_object()),
	       *rows = json_array();
	const uint64_t *starts = (const uint64_t *)phases->starts->data;

	for (size_t i = 0; i < phases->starts->len; i++) {
		uint64_t from = i ? starts[i] : 0,
			 to = i + 1 < phases->starts->len ? starts[i + 1] : phases->latest + 1;
		json_t *row =
			describe(phases, from, to, (size_t)top ?: SIZE_MAX,
				 json_pack("{s:I s:I s:I}", "phase", (json_int_t)i + 1, "from_ns",
					   (json_int_t)from, "to_ns", (json_int_t)to));

		json_object_set_new(row, "share",
				    json_real(share_of(json_count_at(row, "accesses"),
						       json_count_at(result, "accesses"))));
		json_array_append_new(rows, row);
	}
	json_object_set_new(result, "phases", rows);
	return result;
}

static double seconds_at(const json_t *phase, const char *member)
{
	return (double)json_count_at(phase, member) / 1e9;
}

void phases_print_briefly(const json_t *phases, FILE *out)
{
	g_autoptr(json_t) rows = json_deep_copy(phases);

	FOR_EACH_JSON (row, rows) {
		const char *function =
			json_text_at(json_array_get(json_at(row, "functions"), 0), "function");

		json_object_set_new(row, "time",
				    json_sprintf("--from %.4gs --to %.4gs",
						 seconds_at(row, "from_ns"),
						 seconds_at(row, "to_ns")));
		json_object_set_new(
			row, "function",
			json_stringn(function, strcspn(function + !!*function, "(") + !!*function));
		json_object_set(row, "object",
				json_at(json_array_get(json_at(row, "objects"), 0), "name"));
	}
	print_table(out, "Phases", rows,
		    COLUMNS({"", "phase", COLUMN_ID}, {"for any report", "time", COLUMN_TEXT},
			    {"accesses", "share", COLUMN_PERCENT},
			    {"busiest function", "function", COLUMN_TEXT},
			    {"busiest object", "object", COLUMN_TEXT}));
}

static void print(const json_t *result, FILE *out)
{
	phases_print_briefly(json_at(result, "phases"), out);
	FOR_EACH_JSON (phase, json_at(result, "phases")) {
		g_autofree char *title = g_strdup_printf("Phase %zu", phase_index + 1);

		print_joined(out, title, json_at(phase, "functions"),
			     COLUMNS({"share", "share", COLUMN_PERCENT}), function_columns);
		print_joined(out, NULL, json_at(phase, "objects"),
			     COLUMNS({"share", "share", COLUMN_PERCENT}), object_columns);
	}
}

struct analysis phases_analysis = {
	.name = "phases",
	.summary = "Where the run's behaviour changes, and what is busiest in each phase",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_WORK | ANALYSIS_NARROWS,
	.options = options,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = consume,
	.scale = scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"accesses", NULL},
};
