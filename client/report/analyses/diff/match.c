#include "client/report/analyses/diff/match.h"

/* A function's cheaper lines are paired by their numbers alone, to bound the search. */
#define MOST_LINES_SEARCHED 500

const char *const figure_names[] = {
	"cycles",     "instructions", "accesses", "L1_misses", "L2_misses", "last_level_misses",
	"page_walks", "transfers",    "remote",	  NULL};

/* Without what a rebuild or a rerun changes: line numbers, addresses, ids and the compiler's
 * copies. */
static char *lasting_name(const char *name)
{
	static GRegex *passing;

	passing =
		passing
			?: g_regex_new(":[0-9]+|0x[0-9a-f]+|(?<=thread "
				       ")[0-9]+|\\.(constprop|isra|part|cold|lto_priv)(\\.[0-9]+)?",
				       0, 0, NULL);
	return g_regex_replace_literal(passing, name, -1, 0, "", 0, NULL) ?: g_strdup(name);
}

static void add_row(json_t *sum, const json_t *row)
{
	uint64_t accesses = json_count_at(row, "accesses");

	for (const char *const *name = figure_names; *name; name++)
		json_set_count(sum, *name, json_count_at(sum, *name) + json_count_at(row, *name));
	if (json_at(row, "object") && accesses > json_count_at(sum, "most")) {
		json_set_count(sum, "most", accesses);
		json_object_set(sum, "object", json_at(row, "object"));
	}
}

static json_t *member(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

/* {group: {key: sum}}. Only a function's lines are several in a group. */
static json_t *sums_of(enum subject subject, const json_t *rows)
{
	static const char *const names[SUBJECTS][6] = {
		{"function", "module"},
		{"function", "module", "location", "file", "line"},
		{"object"}};
	json_t *groups = json_object();

	FOR_EACH_JSON (row, rows) {
		if (!json_at(row, names[subject][0]))
			continue;

		g_autofree char *group = lasting_name(json_text_at(row, names[subject][0]));
		json_t *sum = member(member(groups, group),
				     subject == SUBJECT_LINE ? json_text_at(row, "location") : "");

		for (const char *const *name = names[subject]; *name; name++)
			if (!json_at(sum, *name))
				json_object_set(sum, *name, json_at(row, *name));
		add_row(sum, row);
	}
	return groups;
}

struct candidate {
	json_t *sum;
	uint64_t cycles, accesses, instructions;
	int64_t offset; /* from the first line of the function that has a cost */
	const char *location, *object;
};

static GArray *candidates_in(json_t *group)
{
	GArray *candidates = SCOPE_ARRAY(struct candidate);
	int64_t first = INT64_MAX;
	const char *location;
	json_t *sum;

	json_object_foreach (group, location, sum) {
		struct candidate candidate = {
			sum,
			json_count_at(sum, "cycles"),
			json_count_at(sum, "accesses"),
			json_count_at(sum, "instructions"),
			(int64_t)json_count_at(sum, "line"),
			location,
			OWNED(lasting_name(json_text_at(sum, "object")), g_free)};

		first = MIN(first, candidate.offset);
		json_object_del(sum, "most");
		g_array_append_val(candidates, candidate);
	}
	FOR_EACH (struct candidate, candidate, candidates)
		candidate->offset -= first;
	RANK_BY(candidates, struct candidate, cycles);
	return candidates;
}

static bool is_about(uint64_t one, uint64_t other)
{
	return MAX(one, other) - MIN(one, other) <= MAX(one, other) / 50;
}

/* The old source is gone, so a line is known by what it does, and then by where it is. 0: unlike.
 */
static uint64_t likeness(const struct candidate *old, const struct candidate *new)
{
	uint64_t distance = MIN(llabs(old->offset - new->offset), 999);
	bool same_data = g_str_equal(old->object, new->object);

	if (!same_data && (distance || !*old->object != !*new->object))
		return 0;
	if (!*old->object && distance && !is_about(old->instructions, new->instructions))
		return 0;
	return 1000 - distance + 1000 * same_data +
	       2000 * (old->accesses && is_about(old->accesses, new->accesses));
}

static void match_group(json_t *pairs, json_t *old_group, json_t *new_group, bool are_lines)
{
	GArray *olds = candidates_in(old_group), *news = candidates_in(new_group);

	FOR_EACH (const struct candidate, old, olds) {
		bool is_searched =
			are_lines && old - (struct candidate *)olds->data < MOST_LINES_SEARCHED;
		struct candidate *best = NULL;
		uint64_t most = 0;

		FOR_EACH (struct candidate, new, news) {
			uint64_t alike = !new->sum     ? 0
					 : is_searched ? likeness(old, new)
						       : g_str_equal(old->location, new->location);

			best = alike > most ? new : best;
			most = MAX(most, alike);
		}
		json_array_append_new(pairs, json_pack("{s:O s:O*}", "old", old->sum, "new",
						       best ? g_steal_pointer(&best->sum) : NULL));
	}
	FOR_EACH (const struct candidate, new, news)
		if (new->sum)
			json_array_append_new(pairs, json_pack("{s:O}", "new", new->sum));
}

json_t *match_costs(enum subject subject, const json_t *old, const json_t *new)
{
	g_autoptr(json_t) olds = sums_of(subject, old), news = sums_of(subject, new);
	json_t *pairs = json_array(), *group;
	const char *name;

	json_object_foreach (olds, name, group)
		match_group(pairs, group, json_object_get(news, name), subject == SUBJECT_LINE);
	json_object_foreach (news, name, group)
		if (!json_object_get(olds, name))
			match_group(pairs, NULL, group, false);
	return pairs;
}
