#include "client/report/analyses/sharing/findings.h"

#include "client/report/framework/prices.h"

#define MAX_FINDINGS 5
/* Starting and joining threads moves a few lines a few times, in every program. */
#define NOTABLE_IN_A_LINE 20
#define NOTABLE_IN_AN_OBJECT 500
/* A line that is not followed until it has moved so often has hidden little. */
#define FEW_TRANSFERS 4
/* Some 250 accesses. */
#define BUSY_SAMPLES 5

/* One thread's part in a line. */
struct party {
	uint32_t thread;
	const struct site *site;
};

/* The lines of one object that have one verdict. */
struct suspect {
	const struct object *object;
	uint64_t cycles;
	uint64_t transfers, lines, worst;
	uint32_t threads;	 /* of its worst line */
	struct party parties[2]; /* the same */
	/* To lines whose other bytes another thread keeps using. */
	uint64_t contended_writes, worst_writes;
	struct party rivals[2];
	bool has_moved;
};

static struct suspect *suspect_of(struct trace *trace, struct table *suspects,
				  const struct site *site)
{
	struct suspect like = {.object = objects_get(trace->objects, site->data.object)->whole};

	return TABLE_ROW(suspects, &like, cycles);
}

/* A line moves because it is written, so stores come before the reads beside them. */
static uint64_t blame_of(const struct site *site)
{
	return site ? ((uint64_t)site->write << 62) + site->transfers + 1 : 0;
}

static void find_parties(const struct contention *line, struct party parties[2])
{
	FOR_EACH_ITEM (const struct side, side, line->sides, line->side_count) {
		struct party party = {.thread = side->thread};

		FOR_EACH_ITEM (const struct site, site, side->sites, side->site_count)
			if (!site->data.is_left_out && blame_of(site) > blame_of(party.site))
				party.site = site;
		/* A thread that only set the line up has no part in its moves. */
		if (!party.site || side->transfers * 4 * line->side_count < line->transfers)
			continue;
		if (blame_of(party.site) > blame_of(parties[0].site)) {
			parties[1] = parties[0];
			parties[0] = party;
		} else if (blame_of(party.site) > blame_of(parties[1].site)) {
			parties[1] = party;
		}
	}
}

static void add_moved_lines(struct trace *trace, struct table *suspects,
			    const struct coherence *lines, enum verdict verdict)
{
	FOR_EACH_POINTER (const struct contention, line, lines->followed) {
		struct party parties[2] = {0};
		/* Those without a verdict go with the rest. */
		uint64_t transfers = line->transfers - line->verdicts[VERDICT_TRUE - verdict];

		if (contention_verdict(line) == verdict)
			find_parties(line, parties);
		if (!parties[0].site)
			continue;

		struct suspect *suspect = suspect_of(trace, suspects, parties[0].site);

		suspect->transfers += transfers;
		suspect->lines++;
		if (parties[1].site && transfers > suspect->worst) {
			suspect->worst = transfers;
			suspect->threads = line->side_count;
			memcpy(suspect->parties, parties, sizeof(parties));
		}
	}
}

/* By line. Its writers come first, from the busiest down. */
static int compare_habits(const void *first, const void *second)
{
	const struct habit *a = *(struct habit *const *)first, *b = *(struct habit *const *)second;

	return COMPARE(a->space, b->space) ?: COMPARE(a->line, b->line) ?: COMPARE(b->writes, a->writes) ?: COMPARE(b->samples, a->samples);
}

/* A new thread may get the stack of one that has ended. */
static bool is_on_own_stack(struct trace *trace, const struct habit *habit)
{
	const struct object *object = objects_get(trace->objects, habit->site.data.object)->whole;

	return object->kind == OBJECT_STACK && object->thread == habit->thread;
}

/* The first thread often writes alone, beside what the others read later. */
static bool may_compete(struct trace *trace, const struct habit *writer, const struct habit *other)
{
	return other->thread != writer->thread &&
	       !(is_on_own_stack(trace, writer) && is_on_own_stack(trace, other)) &&
	       (other->writes || writer->thread ||
		(other->first <= writer->last && writer->first <= other->last));
}

static void add_used_line(struct trace *trace, struct table *suspects, struct habit *const *habits,
			  size_t count)
{
	const struct habit *writer = habits[0], *rival = NULL;
	uint64_t writes = 0, rivals = 0;

	if (!writer->writes)
		return;
	FOR_EACH_IN_LIST(const struct habit, habit, habits, count)
	{
		if (habit->writes)
			writes += habit->samples;
		if (habit->bytes & writer->bytes || !may_compete(trace, writer, habit) ||
		    (rival && rival->writes && !habit->writes))
			continue;
		rival = rival ?: habit;
		rivals += habit->samples;
	}
	if (!rival)
		return;

	struct suspect *suspect = suspect_of(trace, suspects, &writer->site);
	uint64_t competing = MIN(writes, rivals) * ACCESSES_PER_SAMPLE;

	suspect->contended_writes += competing;
	if (competing <= suspect->worst_writes)
		return;
	suspect->worst_writes = competing;
	suspect->rivals[0] = (struct party){writer->thread, &writer->site};
	suspect->rivals[1] = (struct party){rival->thread, &rival->site};
}

static void add_used_lines(struct trace *trace, struct table *suspects, const struct habits *habits)
{
	g_autoptr(GPtrArray) busy = g_ptr_array_new();

	FOR_EACH_ROW (struct habit, habit, &habits->all)
		if (habit->samples >= BUSY_SAMPLES)
			g_ptr_array_add(busy, habit);
	g_ptr_array_sort(busy, compare_habits);

	struct habit *const *all = (struct habit *const *)busy->pdata;

	for (size_t first = 0, end = 0; first < busy->len; first = end) {
		while (end < busy->len && all[end]->line == all[first]->line &&
		       all[end]->space == all[first]->space)
			end++;
		add_used_line(trace, suspects, all + first, end - first);
	}
}

static bool has_moved(const struct suspect *suspect)
{
	return suspect->worst >= NOTABLE_IN_A_LINE ||
	       (suspect->worst > 1 && suspect->transfers >= NOTABLE_IN_AN_OBJECT);
}

static GArray *rank_suspects(const struct coherence *lines, const struct table *suspects)
{
	GArray *ranked = SCOPE_ARRAY(struct suspect);

	FOR_EACH_ROW (struct suspect, suspect, suspects) {
		suspect->has_moved = has_moved(suspect);
		suspect->transfers = coherence_scaled(lines, suspect->transfers);
		suspect->contended_writes = coherence_scaled(lines, suspect->contended_writes);
		suspect->cycles = MAX(suspect->transfers * PRICE_TRANSFER,
				      suspect->contended_writes * PRICE_CONTENDED_WRITE);
		if (suspect->has_moved || suspect->contended_writes)
			g_array_append_vals(ranked, suspect, 1);
	}
	RANK_BY(ranked, struct suspect, cycles);
	return ranked;
}

static char *describe_party(struct trace *trace, struct party party)
{
	const struct site *site = party.site;
	g_autofree char *spot =
		object_spot(trace->objects, objects_get(trace->objects, site->data.object),
			    site->address, site->data.base);

	return g_strdup_printf("T%u %s %s at %s", party.thread, site->write ? "writes" : "reads",
			       spot, place_of(trace->program, site->instruction)->location);
}

static char *describe_moves(const struct suspect *suspect)
{
	if (!suspect->has_moved)
		return g_strdup_printf(
			"in one line. It seldom moved in this run, but will if the threads "
			"run at once: about %s writes compete",
			count_text(suspect->contended_writes));
	if (suspect->lines == 1)
		return g_strdup_printf("on one line that moved %s times among %u threads",
				       count_text(suspect->transfers), suspect->threads);
	return g_strdup_printf("on one of %s lines that moved %s times in all",
			       count_text(suspect->lines), count_text(suspect->transfers));
}

static void report(json_t *result, struct trace *trace, const struct suspect *suspect,
		   bool is_false)
{
	const struct party *parties = suspect->has_moved ? suspect->parties : suspect->rivals;
	g_autofree char *first = describe_party(trace, parties[0]);
	g_autofree char *second = describe_party(trace, parties[1]);
	g_autofree char *moves = describe_moves(suspect);
	g_autofree char *evidence = g_strdup_printf("%s, and %s, %s.", first, second, moves);
	const char *line = size_text(json_count_at(result, "granularity"));
	g_autofree char *change =
		!is_false ? g_strdup("Padding will not help; exchange this data less often.")
		: suspect->lines > suspect->threads && suspect->has_moved
			? g_strdup_printf(
				  "Give each thread whole runs of elements, or align each to %s.",
				  line)
			: g_strdup_printf("Align each thread's data to %s.", line);
	g_autoptr(json_t) place =
		place_to_json(place_of(trace->program, parties[0].site->instruction));
	struct advice advice = {object_name(trace->objects, suspect->object), evidence, change,
				suspect->cycles, is_false ? suspect->cycles : 0};

	add_finding(result,
		    !is_false		 ? "true_sharing"
		    : suspect->has_moved ? "false_sharing"
					 : "potential_false_sharing",
		    is_false, place, "%s sharing in %s: %s %s",
		    !is_false		 ? "True"
		    : suspect->has_moved ? "False"
					 : "Potential false",
		    advice.object, evidence, change);
	add_advice(result, &advice);
	if (is_false)
		json_set_count(json_array_get(json_at(result, "findings"),
					      json_array_size(json_at(result, "findings")) - 1),
			       "unseen_cycles",
			       suspect->cycles - suspect->transfers * PRICE_TRANSFER);
}

/* Why there may be false sharing that was not found; NULL if there cannot. */
static const char *blind_spot(struct trace *trace, const struct coherence *lines)
{
	if (!trace->exact || trace->bursts)
		return "this trace does not have every access; record one with --mode exact";
	if (trace->filtered || trace->narrowed)
		return "the options leave some accesses out";
	if (trace->damage)
		return "the trace is not whole";
	if (lines->homes->has_shared && !lines->homes->is_needed)
		return "the program shares memory with processes that were not traced; see "
		       "--follow "
		       "in trace-attach(1)";
	if (lines->threshold > FEW_TRANSFERS)
		return "too many lines moved to follow them all";
	return NULL;
}

static void report_none(json_t *result, struct trace *trace, const struct coherence *lines)
{
	const char *reason = blind_spot(trace, lines);

	if (reason)
		add_finding(result, "no_verdict", false, NULL, "No false sharing was seen, but %s.",
			    reason);
	else if (trace->program->thread_count < 2)
		add_finding(result, "one_thread", false, NULL,
			    "Only one thread ran, so nothing is shared.");
	else
		add_finding(result, "no_false_sharing", false, NULL,
			    "No object shows false sharing worth a change in what was traced.");
}

void sharing_find(json_t *result, struct trace *trace, const struct habits *habits)
{
	struct table *falsely = SCOPE_NEW(struct table, 1), *truly = SCOPE_NEW(struct table, 1);

	add_moved_lines(trace, falsely, habits->lines, VERDICT_FALSE);
	add_used_lines(trace, falsely, habits);
	add_moved_lines(trace, truly, habits->lines, VERDICT_TRUE);

	const GArray *ranked = rank_suspects(habits->lines, falsely);

	FOR_EACH_ITEM (const struct suspect, suspect, ranked->data, MIN(ranked->len, MAX_FINDINGS))
		report(result, trace, suspect, true);
	if (!ranked->len)
		report_none(result, trace, habits->lines);
	ranked = rank_suspects(habits->lines, truly);
	FOR_EACH (const struct suspect, suspect, ranked) {
		/* True sharing in a runtime's barriers and locks is their purpose. */
		if (suspect->worst >= NOTABLE_IN_A_LINE &&
		    place_of(trace->program, suspect->parties[0].site->instruction)->file) {
			report(result, trace, suspect, false);
			break;
		}
	}
}
