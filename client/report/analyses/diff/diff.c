#include "client/report/analyses/diff/match.h"
#include "client/report/analyses/locality/locality.h"
#include "client/report/analyses/summary/ranking.h"
#include "client/report/framework/prices.h"

/* Of the tables of sharing and numa. The rest add up to little. */
#define ROWS_OF_PARTS 1000

static const char *const members[SUBJECTS] = {"functions", "source_lines", "objects"};

static int top = 10;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Rows in each table (default: 10; 0: all)", "N"},
	OPTION_TOPOLOGY,
	{0},
};

static bool configure(G_GNUC_UNUSED struct analysis *self, G_GNUC_UNUSED GError **error)
{
	settings.top = ROWS_OF_PARTS;
	return true;
}

/* Each of the two tables has all of the part's figure, so their rows get no name of the other's. */
static void add_part(json_t *costs, const json_t *part, const char *path, const char *figure,
		     uint64_t price)
{
	for (enum subject subject = SUBJECT_LINE; subject <= SUBJECT_OBJECT; subject++) {
		FOR_EACH_JSON (row, json_at(part, members[subject])) {
			json_t *cost = subject == SUBJECT_LINE
					       ? json_copy(row)
					       : json_pack("{s:O}", "object", json_at(row, "name"));

			json_object_del(cost, "accesses");
			json_object_del(cost, "remote");
			json_object_del(cost, "transfers");
			json_set_count(cost, figure, json_count_at(row, path));
			json_set_count(cost, "cycles", json_count_at(row, path) * price);
			json_array_append_new(costs, cost);
		}
	}
}

/* A line that is written in turns, as on a busy machine, shows its cost in no transfer. */
static void add_contention(json_t *costs, const json_t *sharing)
{
	FOR_EACH_JSON (finding, json_at(sharing, "findings")) {
		if (!json_count_at(finding, "unseen_cycles"))
			continue;

		json_t *cost = json_deep_copy(json_at(finding, "place"));

		json_object_set(cost, "object", json_at(finding, "object"));
		json_object_set(cost, "cycles", json_at(finding, "unseen_cycles"));
		json_array_append_new(costs, cost);
	}
}

static json_t *costs_of(const json_t *result)
{
	json_t *costs = json_copy(json_at(result, "locality.costs"));

	if (!result_has_runs(result))
		return costs;
	add_part(costs, json_at(result, "sharing"), "false_transfers", "transfers", PRICE_TRANSFER);
	add_part(costs, json_at(result, "sharing"), "true_transfers", "transfers",
		 PRICE_TRUE_TRANSFER);
	add_part(costs, json_at(result, "numa"), "memory.remote", "remote", PRICE_REMOTE);
	add_contention(costs, json_at(result, "sharing"));
	return costs;
}

static json_t *describe_run(const json_t *result, const json_t *costs)
{
	json_t *run = json_pack("{s:O}", "trace", json_at(result, "trace"));
	g_autoptr(json_t) ranking = rank_findings(result);

	for (const char *const *name = figure_names; *name; name++) {
		uint64_t sum = 0;

		FOR_EACH_JSON (cost, costs)
			sum += json_at(cost, "function") ? json_count_at(cost, *name) : 0;
		json_set_count(run, *name, sum);
	}
	json_object_set(run, "findings", json_at(ranking, "findings"));
	json_object_set(run, "waiting", json_at(result, "locality.waiting"));
	return run;
}

static json_t *largest_changes(json_t *pairs, const char *figure)
{
	g_autoptr(json_t) changed = json_array();

	FOR_EACH_JSON (pair, pairs) {
		json_int_t change = (json_int_t)(json_count_at(json_at(pair, "new"), figure) -
						 json_count_at(json_at(pair, "old"), figure));
		const json_t *latest = json_at(pair, "new") ?: json_at(pair, "old");

		for (const char *const *name =
			     (const char *const[]){"function", "location", "object", NULL};
		     *name; name++)
			json_object_set(pair, *name, json_at(latest, *name));
		json_object_set_new(pair, "change", json_integer(change));
		json_set_count(pair, "size", llabs(change));
		if (change)
			json_array_append(changed, pair);
	}

	json_t *sorted = json_sorted(changed, "size", true, top);

	FOR_EACH_JSON (pair, sorted)
		json_object_del(pair, "size");
	json_decref(pairs);
	return sorted;
}

static json_t *compare(const json_t *old, const json_t *new)
{
	g_autoptr(json_t) olds = costs_of(old), news = costs_of(new);
	bool is_exact = result_has_runs(old) && result_has_runs(new);
	const char *figure = settings.sort
				     ? figure_names[find_word(settings.sort, figure_names,
							      g_strv_length((char **)figure_names))]
			     : is_exact ? "cycles"
					: "accesses";
	json_t *report = json_pack("{s:s s:o s:o}", "by", figure, "old", describe_run(old, olds),
				   "new", describe_run(new, news));

	if (is_exact && json_count_at(report, "new.cycles"))
		json_object_set_new(report, "speedup",
				    json_real(share_of(json_count_at(report, "old.cycles"),
						       json_count_at(report, "new.cycles"))));
	for (enum subject subject = 0; subject < SUBJECTS; subject++)
		json_object_set_new(report, members[subject],
				    largest_changes(match_costs(subject, olds, news), figure));
	return report;
}

static json_t *row_of_change(const char *name, const json_t *old, const json_t *new,
			     const char *figure)
{
	uint64_t before = json_count_at(old, figure), after = json_count_at(new, figure);

	return json_pack("{s:s s:I s:I s:o s:o}", "name", name, "old", (json_int_t)before, "new",
			 (json_int_t)after, "change",
			 json_sprintf("%s%s",
				      after > before   ? "+"
				      : after < before ? "-"
						       : "",
				      count_text(MAX(before, after) - MIN(before, after))),
			 "share",
			 before ? json_sprintf("%+.1f%%", 100 * (share_of(after, before) - 1))
				: json_string(after ? "new" : ""));
}

static void print_changes(FILE *out, const char *title, const char *what, const json_t *rows)
{
	print_table(out, title, rows,
		    COLUMNS({"old", "old", COLUMN_COUNT}, {"new", "new", COLUMN_COUNT},
			    {"change", "change", COLUMN_ID}, {"", "share", COLUMN_ID},
			    {what, "name", COLUMN_TEXT}));
}

static char *name_of(enum subject subject, const json_t *pair)
{
	const char *was = json_text_at(pair, "old.location"), *is = json_text_at(pair, "location");
	bool has_moved = *was && !g_str_equal(was, is);

	if (subject != SUBJECT_LINE)
		return g_strdup(
			json_text_at(pair, subject == SUBJECT_OBJECT ? "object" : "function"));
	return g_strdup_printf("%s in %s%s%s%s", is, json_text_at(pair, "function"),
			       has_moved ? " (was " : "", has_moved ? was : "",
			       has_moved ? ")" : "");
}

static void print(const json_t *report, FILE *out)
{
	static const char *const words[SUBJECTS] = {"function", "line", "object"};
	const json_t *old = json_at(report, "old"), *new = json_at(report, "new");
	g_autoptr(json_t) totals = json_array();

	print_line(out, "From %s to %s", json_text_at(old, "trace.file"),
		   json_text_at(new, "trace.file"));
	if (json_at(report, "speedup"))
		fprintf(out,
			"Estimated speed-up: %.2fx, if both runs did the same job. Findings: %zu "
			"before, %zu now.\n",
			json_number_value(json_at(report, "speedup")),
			json_array_size(json_at(old, "findings")),
			json_array_size(json_at(new, "findings")));
	else
		fputs("Only what was recorded is compared: costs need two exact traces.\n", out);
	for (const char *const *name = figure_names; *name; name++)
		if (json_count_at(old, *name) || json_count_at(new, *name))
			json_array_append_new(totals, row_of_change(*name, old, new, *name));
	print_changes(out, NULL, "figure", totals);
	for (enum subject subject = 0; subject < SUBJECTS; subject++) {
		g_autofree char *title = g_strdup_printf(
			"Largest changes in %s, by %s", json_text_at(report, "by"), words[subject]);
		g_autoptr(json_t) rows = json_array();

		FOR_EACH_JSON (pair, json_at(report, members[subject])) {
			g_autofree char *name = name_of(subject, pair);

			json_array_append_new(rows, row_of_change(name, json_at(pair, "old"),
								  json_at(pair, "new"),
								  json_text_at(report, "by")));
		}
		print_changes(out, title, words[subject], rows);
	}
}

struct analysis diff_analysis = {
	.name = "diff",
	.summary = "What changed between two runs, by function, line and object",
	.flags = ANALYSIS_WORK | ANALYSIS_NARROWS,
	.options = options,
	.sort_keys = figure_names,
	.configure = configure,
	.parts = (struct analysis *const[]){&locality_analysis, &numa_analysis, &sharing_analysis,
					    NULL},
	.compare = compare,
	.print = print,
};
