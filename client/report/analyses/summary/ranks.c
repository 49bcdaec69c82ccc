#include "client/report/analyses/summary/ranks.h"

#include "client/report/analyses/summary/ranking.h"
#include "common/id_list.h"

#include <math.h>

/* By so much must a rank's accesses differ from the median, or a function's share of them. */
#define NOTABLE_WORK 0.25
#define NOTABLE_SHARE 0.15

/* Traces from outside a job go by their place in the list. */
static uint32_t rank_of(const json_t *result, size_t position)
{
	return json_at(result, "trace.rank") ? json_count_at(result, "trace.rank") : position;
}

static void add_rank(json_t *row, uint32_t rank)
{
	if (!json_at(row, "ranks"))
		json_object_set_new(row, "ranks", json_array());

	json_t *ranks = json_at(row, "ranks");

	if (!json_array_size(ranks) ||
	    json_integer_value(json_array_get(ranks, json_array_size(ranks) - 1)) != rank)
		json_array_append_new(ranks, json_integer(rank));
}

char *ranks_text(const json_t *row)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));

	FOR_EACH_JSON (rank, json_at(row, "ranks"))
		g_array_append_vals(ids, &(uint32_t){json_integer_value(rank)}, 1);

	g_autofree char *list = id_list_format(ids);

	return g_strconcat(ids->len == 1 ? "rank " : "ranks ", list, NULL);
}

/* The same fault at the same line is one finding, though its object's address may differ. */
static json_t *join_findings(const json_t *results, const char *list, uint64_t all_cycles)
{
	g_autoptr(json_t) by_fault = json_object(), joined = json_array();

	FOR_EACH_JSON (result, results) {
		FOR_EACH_JSON (finding, json_at(result, list)) {
			const char *object = json_text_at(finding, "object"),
				   *address = strstr(object, " at 0x");
			g_autofree char *key = g_strdup_printf(
				"%s %s %.*s", json_text_at(finding, "kind"),
				json_text_at(finding, "place.location"),
				address ? (int)(address - object) : INT_MAX, object);
			json_t *same = json_object_get(by_fault, key);

			for (const char *const *name =
				     (const char *const[]){"cycles", "saving", NULL};
			     same && *name; name++)
				json_set_count(same, *name,
					       json_count_at(same, *name) +
						       json_count_at(finding, *name));
			if (!same) {
				json_object_set_new_nocheck(by_fault, key,
							    same = json_deep_copy(finding));
				json_object_del(same, INTERVALS);
				json_array_append(joined, same);
			}
			add_rank(same, rank_of(result, result_index));
		}
	}
	FOR_EACH_JSON (finding, joined)
		finding_set_share(finding, MAX(all_cycles, json_count_at(finding, "cycles")));
	return findings_in_order(joined);
}

struct figure {
	double value, low, high;
};

static struct figure figure_at(const json_t *row, const char *path)
{
	const json_t *interval = interval_at(row, path);
	double value = json_number_value(json_at(row, path));

	return interval ? (struct figure){value, json_number_value(json_array_get(interval, 0)),
					  json_number_value(json_array_get(interval, 1))}
			: (struct figure){value, value, value};
}

/* Of all its accesses if function is NULL, and else that function's share. */
static struct figure figure_of(const json_t *result, const char *function)
{
	if (!function)
		return figure_at(result, "accesses");
	FOR_EACH_JSON (row, json_at(result, "functions"))
		if (g_str_equal(json_text_at(row, "function"), function))
			return figure_at(row, "share");
	return (struct figure){0};
}

static int compare_figures(const void *first, const void *second)
{
	return COMPARE(((const struct figure *)first)->value,
		       ((const struct figure *)second)->value);
}

static void compare_ranks(json_t *differences, const json_t *results, const char *function)
{
	g_autoptr(GArray) figures = g_array_new(false, false, sizeof(struct figure));
	g_autoptr(json_t) sides = json_pack("[{}{}]"); /* below and above */

	FOR_EACH_JSON (result, results) {
		struct figure figure = figure_of(result, function);

		g_array_append_val(figures, figure);
	}
	g_array_sort(figures, compare_figures);

	const struct figure usual = g_array_index(figures, struct figure, (figures->len - 1) / 2);

	FOR_EACH_JSON (result, results) {
		struct figure own = figure_of(result, function);
		json_t *side = json_array_get(sides, own.value > usual.value);

		if (fabs(own.value - usual.value) <=
			    (function ? NOTABLE_SHARE : NOTABLE_WORK * usual.value) ||
		    (own.low <= usual.high && usual.low <= own.high))
			continue;
		add_rank(side, rank_of(result, result_index));
		json_object_set_new(side, "sum",
				    json_real(json_number_value(json_at(side, "sum")) + own.value));
	}
	FOR_EACH_JSON (side, sides)
		if (json_at(side, "ranks"))
			json_array_append_new(
				differences,
				json_pack("{s:O s:s* s:f s:f}", "ranks", json_at(side, "ranks"),
					  "function", function, "mean",
					  json_number_value(json_at(side, "sum")) /
						  (double)json_array_size(json_at(side, "ranks")),
					  "median", usual.value));
}

void ranks_combine(json_t *total, const json_t *results)
{
	g_autoptr(json_t) seen = json_object();
	json_t *notes = json_array(), *differences = json_array();

	json_object_set_new(total, "findings",
			    join_findings(results, "findings", json_count_at(total, "cycles")));
	json_object_set_new(total, "forecasts",
			    join_findings(results, "forecasts", json_count_at(total, "cycles")));
	if (json_array_size(results))
		compare_ranks(differences, results, NULL);
	FOR_EACH_JSON (result, results) {
		FOR_EACH_JSON (note, json_at(result, "notes"))
			if (json_is_string(note) &&
			    !json_object_get(seen, json_string_value(note))) {
				json_object_set(seen, json_string_value(note), note);
				json_array_append(notes, note);
			}
		FOR_EACH_JSON (row, json_at(result, "functions")) {
			const char *function = json_text_at(row, "function");

			if (json_number_value(json_at(row, "share")) <= NOTABLE_SHARE ||
			    json_object_get(seen, function))
				continue;
			json_object_set(seen, function, row);
			compare_ranks(differences, results, function);
		}
	}
	json_object_set_new(total, "notes", notes);
	json_object_set_new(total, "differences", differences);
}
