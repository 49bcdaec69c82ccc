#include "client/report/analyses/locality/locality.h"
#include "client/report/analyses/phases/phases.h"
#include "client/report/analyses/summary/ranking.h"
#include "client/report/analyses/summary/ranks.h"

#define WIDTH 96
#define INDENT "   "

static int top = 5;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Findings to print (default: 5; 0: all)", "N"},
	OPTION_TOPOLOGY,
	{0},
};

static bool configure(G_GNUC_UNUSED struct analysis *self, G_GNUC_UNUSED GError **error)
{
	settings.forecast_numa = true;
	settings.top = locality_rows = 1;
	return true;
}

static void conclude(json_t *result)
{
	json_object_update_new(result, rank_findings(result));
	json_object_set(result, "waiting", json_at(result, "locality.waiting"));
	json_object_set(result, "accesses", json_at(result, "locality.accesses"));
	json_object_set(result, "functions", json_at(result, "phases.functions"));
	json_object_set(result, "phases", json_at(result, "phases.phases"));
	if (interval_at(result, "locality.accesses"))
		json_object_set_new(
			result, INTERVALS,
			json_pack("{s:O}", "accesses", interval_at(result, "locality.accesses")));
	for (const char *const *part = (const char *const[]){"locality", "sharing", "numa", NULL};
	     *part; part++)
		json_object_del(result, *part);
}

static void print_wrapped(FILE *out, const char *label, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	g_autoptr(GString) line = g_string_new(label);

	for (char **word = words; *word; word++) {
		if (word > words && line->len + strlen(*word) > WIDTH) {
			print_line(out, "%s", g_strchomp(line->str));
			g_string_printf(line, "%*s", (int)strlen(label), "");
		}
		g_string_append_printf(line, "%s ", *word);
	}
	print_line(out, "%s", g_strchomp(line->str));
}

static void print_finding(FILE *out, const json_t *finding)
{
	const json_t *place = json_at(finding, "place"), *speedup = json_at(finding, "speedup");
	const char *function = json_text_at(place, "function"); /* shown without its parameters */
	g_autofree char *gain =
		speedup ? g_strdup_printf(" Predicted speed-up: %.2fx.", json_number_value(speedup))
			: g_strdup("");
	g_autofree char *change = g_strconcat(json_text_at(finding, "change"), gain, NULL);
	g_autofree char *where =
		place ? g_strdup_printf(", at %s in %.*s", json_text_at(place, "location"),
					(int)strcspn(function + !!*function, "(") + 1, function)
		      : g_strdup("");
	const json_t *interval = interval_at(finding, "share");
	g_autofree char *share =
		interval ? g_strdup_printf("%.0f-%.0f",
					   100 * json_number_value(json_array_get(interval, 0)),
					   100 * json_number_value(json_array_get(interval, 1)))
			 : g_strdup_printf("%.0f",
					   100 * json_number_value(json_at(finding, "share")));
	g_autofree char *ranks = json_at(finding, "ranks") ? ranks_text(finding) : NULL;

	fputc('\n', out);
	print_line(out, "%" PRIu64 ". %s: %s%s (%s%% of the cost%s%s)",
		   json_count_at(finding, "rank"), json_text_at(finding, "title"),
		   json_text_at(finding, "object"), where, share, ranks ? ", on " : "",
		   ranks ?: "");
	print_wrapped(out, INDENT, json_text_at(finding, "evidence"));
	print_wrapped(out, INDENT "Change: ", change);
}

static void print_first(FILE *out, const json_t *findings, size_t most)
{
	FOR_EACH_JSON (finding, findings)
		if (finding_index < most)
			print_finding(out, finding);
	if (json_array_size(findings) > most)
		fprintf(out, "\n--top 0 shows %zu more.\n", json_array_size(findings) - most);
}

static void print_differences(const json_t *differences, FILE *out)
{
	if (differences)
		fputs(json_array_size(differences) ? "\nRanks that differ:\n"
						   : "\nNo rank differs much from the others.\n",
		      out);
	FOR_EACH_JSON (difference, differences) {
		g_autofree char *ranks = ranks_text(difference);
		double mean = json_number_value(json_at(difference, "mean")),
		       median = json_number_value(json_at(difference, "median"));

		if (json_at(difference, "function"))
			print_line(out,
				   INDENT "%s: %.0f%% of the accesses are in %s, against %.0f%% in "
					  "the median rank",
				   ranks, 100 * mean, json_text_at(difference, "function"),
				   100 * median);
		else
			print_line(out, INDENT "%s: %s accesses, against %s in the median rank",
				   ranks, count_text((uint64_t)mean), count_text((uint64_t)median));
	}
}

static void print(const json_t *result, FILE *out)
{
	const json_t *findings = json_at(result, "findings"),
		     *forecasts = json_at(result, "forecasts");

	print_first(out, findings, (size_t)top ?: SIZE_MAX);
	if (!json_array_size(findings) &&
	    result_has_runs(json_array_get(json_at(result, "traces"), 0) ?: result))
		fprintf(out, "\nIn %s accesses, nothing stands out%s.\n",
			count_text(json_count_at(result, "accesses")),
			json_array_size(forecasts) ? " on this machine" : "");
	if (json_array_size(forecasts))
		fputs("\nOn a server with two NUMA nodes (see --topology):\n", out);
	print_first(out, forecasts, top ? 1 : SIZE_MAX);
	if (json_array_size(json_at(result, "phases")) > 1)
		phases_print_briefly(json_at(result, "phases"), out);
	print_differences(json_at(result, "differences"), out);
	FOR_EACH_JSON (note, json_at(result, "notes")) {
		fputc('\n', out);
		print_wrapped(out, "", json_string_value(note) ?: "");
	}
}

struct analysis summary_analysis = {
	.name = "summary",
	.summary = "What to change first: the findings of all analyses, ranked by cost",
	.flags = ANALYSIS_WORK | ANALYSIS_NARROWS,
	.options = options,
	.configure = configure,
	/* The slowest first. */
	.parts = (struct analysis *const[]){&locality_analysis, &numa_analysis, &sharing_analysis,
					    &phases_analysis, NULL},
	.conclude = conclude,
	.print = print,
	.totals = (const char *const[]){"accesses", "cycles", NULL},
	.combine = ranks_combine,
};
