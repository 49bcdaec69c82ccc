#include "client/report/framework/intervals.h"

#include <math.h>

/* How far the errors of the bursts' paces are taken to go with what the bursts show. */
#define PACE_CORRELATION 0.4
/* With 95% confidence, what none of n bursts met is under 3/n of the run. */
#define RULE_OF_THREE 3

/* Student's t for 95% on both sides, by degrees of freedom from 1. */
static const double quantiles[] = {12.71, 4.30, 3.18, 2.78, 2.57, 2.45,
				   2.36,  2.31, 2.26, 2.23, 2.20};

/* They are numbers, but no amounts; or they hold such. */
static bool is_label(const char *key)
{
	return g_strv_contains((const char *const[]){"line", "stride", "size", "busiest", "place",
						     "site", "sides", "patterns", "topology",
						     DOUBTS, NULL},
			       key);
}

static bool is_proportion(const char *key)
{
	return g_str_has_suffix(key, "share") || g_str_has_suffix(key, "ratio");
}

/* What tells a row from the others of its table. */
static char *identity_of(const json_t *row, const char *table)
{
	static const char *const members[] = {"name",	"kind",	   "function",	     "module",
					      "object", "tid",	   "thread",	     "phase",
					      "from",	"address", "place.location", "pc"};
	GString *identity = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		g_string_append_printf(identity, "%s %" G_GUINT64_FORMAT "\n",
				       json_text_at(row, members[i]),
				       (guint64)json_integer_value(json_at(row, members[i])));
	if (!g_str_equal(table, "functions"))
		g_string_append(identity, json_text_at(row, "location"));
	return g_string_free(identity, false);
}

/* {identity: [rows]} */
static json_t *index_rows(const json_t *rows, const char *table)
{
	json_t *index = json_object();

	FOR_EACH_JSON (row, rows) {
		g_autofree char *identity = identity_of(row, table);

		if (!json_object_get(index, identity))
			json_object_set_new_nocheck(index, identity, json_array());
		json_array_append(json_object_get(index, identity), row);
	}
	return index;
}

/* A jackknife. A row near the end of a table may be missing from some of the estimates. */
static double half_width(double value, const json_t *variants, const char *key,
			 struct sampling sampling)
{
	size_t groups = json_array_size(variants) - 1, found = 0;
	double squares = 0, by_pace = 0;

	FOR_EACH_JSON (variant, variants) {
		const json_t *other = json_object_get(variant, key);
		double difference = json_is_number(other) ? json_number_value(other) - value : 0;

		if (variant_index == 0) {
			by_pace = difference;
		} else if (json_is_number(other)) {
			squares += difference * difference;
			found++;
		}
	}
	if (found < 2 || (!squares && !by_pace && !is_proportion(key)))
		return 0;

	double error = sqrt(squares / (double)found * (double)(groups - 1));
	double by_chance = error * quantiles[MIN(groups - 2, G_N_ELEMENTS(quantiles) - 1)];
	double among_bursts = error * sqrt((double)sampling.bursts);
	double by_weights = PACE_CORRELATION * sampling.pace_doubt * among_bursts;
	double unmet = value * RULE_OF_THREE / (double)sampling.bursts;

	return hypot(hypot(by_pace, by_chance), hypot(by_weights, unmet));
}

static json_t *like(const json_t *figure, double value)
{
	return json_is_integer(figure) ? json_integer(llround(MIN(value, 0x1p62)))
				       : json_real(value);
}

static void add_figure(json_t *object, const char *key, const json_t *variants,
		       struct sampling sampling, json_t *intervals)
{
	const json_t *figure = json_object_get(object, key);
	const json_t *doubt = json_object_get(json_object_get(object, DOUBTS), key);
	double value = json_number_value(figure),
	       width = half_width(value, variants, key, sampling);
	double low = doubt ? MIN(value, json_number_value(json_array_get(doubt, 0))) : value;
	double high = doubt ? MAX(value, json_number_value(json_array_get(doubt, 1))) : value;
	bool is_share = is_proportion(key);

	if (!width && !doubt)
		return;
	json_object_set_new(
		intervals, key,
		json_pack("[oo]", like(figure, MAX(low - width, 0)),
			  like(figure, is_share ? MIN(high + width, 1) : high + width)));
	/* The pace moves a count, and says nothing of how well the caches are known. */
	if (doubt && MAX(high - value, value - low) + (is_share ? width : 0) > WIDEST_DOUBT * value)
		json_object_set_new(object, key, json_null());
}

static void add_rows(const json_t *rows, const char *table, const json_t *variants,
		     struct sampling sampling)
{
	g_autoptr(json_t) indexes = json_array(), seen = json_object();

	FOR_EACH_JSON (variant, variants)
		json_array_append_new(indexes, index_rows(json_object_get(variant, table), table));
	FOR_EACH_JSON (row, rows) {
		g_autofree char *identity = identity_of(row, table);
		json_int_t earlier = json_integer_value(json_object_get(seen, identity));
		g_autoptr(json_t) same = json_array();

		json_object_set_new_nocheck(seen, identity, json_integer(earlier + 1));
		FOR_EACH_JSON (index, indexes)
			json_array_append(same,
					  json_array_get(json_object_get(index, identity), earlier)
						  ?: json_null());
		intervals_add(row, same, sampling);
	}
}

void intervals_add(json_t *result, const json_t *variants, struct sampling sampling)
{
	g_autoptr(json_t) intervals = json_object();
	const char *key;
	json_t *member;

	json_object_foreach (result, key, member) {
		if (is_label(key))
			continue;
		if (json_is_number(member)) {
			add_figure(result, key, variants, sampling, intervals);
		} else if (json_is_object(json_array_get(member, 0))) {
			add_rows(member, key, variants, sampling);
		} else if (json_is_object(member)) {
			g_autoptr(json_t) same = json_array();

			FOR_EACH_JSON (variant, variants)
				json_array_append(same,
						  json_object_get(variant, key) ?: json_null());
			intervals_add(member, same, sampling);
		}
	}
	json_object_del(result, DOUBTS);
	if (json_object_size(intervals))
		json_object_set(result, INTERVALS, intervals);
}

void doubt_add(json_t *object, const char *member, double low, double high)
{
	if (!json_object_get(object, DOUBTS))
		json_object_set_new(object, DOUBTS, json_object());
	json_object_set_new(json_object_get(object, DOUBTS), member, json_pack("[ff]", low, high));
}

const json_t *interval_at(const json_t *object, const char *path)
{
	const char *dot = strrchr(path, '.');
	g_autofree char *outer = dot ? g_strndup(path, dot - path) : NULL;

	return json_object_get(json_object_get(outer ? json_at(object, outer) : object, INTERVALS),
			       dot ? dot + 1 : path);
}
