#include "client/report/exports/simpoints/clusters.h"

#include <math.h>

#define DIMENSIONS (CODE_DIMENSIONS + FIGURES)
#define MOST_ROUNDS 20
/* Groups are added until so little of the variance is left, and no figure is further off. */
#define ENOUGH_VARIANCE 0.03
#define ENOUGH_ERROR 0.01
/* For each instruction. Fewer misses than that make no difference to a simulation. */
#define LEAST_SCALE 1e-5

struct member {
	double at[DIMENSIONS];
	double weight, distance; /* squared, from its centre */
	unsigned group;
};

struct group {
	double centre[DIMENSIONS];
	double weight, squares;
};

static const struct interval *interval_of(const GArray *intervals, size_t position)
{
	return &g_array_index(intervals, struct interval, position);
}

double clusters_estimate(const GArray *intervals, const GArray *points, enum figure figure)
{
	double sum = 0, instructions = 0;

	for (size_t i = 0; i < (points ?: intervals)->len; i++) {
		const struct point *point = points ? &g_array_index(points, struct point, i) : NULL;
		const struct interval *interval =
			interval_of(intervals, point ? point->interval : i);
		double times = point ? point->weight / (double)interval->instructions : 1;

		sum += times * (double)interval->figures[figure];
		instructions += times * (double)interval->instructions;
	}
	return sum / instructions;
}

/* Code alone would not tell a loop over a small array from the same over a large one. */
static GArray *place(const GArray *intervals)
{
	GArray *members = g_array_new(false, true, sizeof(struct member));
	double means[FIGURES], all = 0;

	for (enum figure figure = 0; figure < FIGURES; figure++)
		means[figure] = MAX(clusters_estimate(intervals, NULL, figure), LEAST_SCALE);
	FOR_EACH (const struct interval, interval, intervals)
		all += (double)interval->instructions;
	FOR_EACH (const struct interval, interval, intervals) {
		struct member member = {.weight = (double)interval->instructions / all};

		memcpy(member.at, interval->code, sizeof(interval->code));
		for (enum figure figure = 0; figure < FIGURES; figure++)
			member.at[CODE_DIMENSIONS + figure] =
				sqrt((double)interval->figures[figure] /
				     (double)interval->instructions / means[figure]);
		g_array_append_val(members, member);
	}
	return members;
}

static double distance(const double *one, const double *other)
{
	double squares = 0;

	for (size_t d = 0; d < DIMENSIONS; d++)
		squares += (one[d] - other[d]) * (one[d] - other[d]);
	return squares;
}

static struct group *group_of(const GArray *groups, const struct member *member)
{
	return &g_array_index(groups, struct group, member->group);
}

/* Returns the variance that is left. */
static double move_centres(GArray *groups, GArray *members)
{
	double squares = 0;

	memset(groups->data, 0, groups->len * sizeof(struct group));
	FOR_EACH (const struct member, member, members) {
		struct group *group = group_of(groups, member);

		group->weight += member->weight;
		for (size_t d = 0; d < DIMENSIONS; d++)
			group->centre[d] +=
				(member->at[d] - group->centre[d]) * member->weight / group->weight;
	}
	FOR_EACH (struct member, member, members) {
		member->distance = distance(member->at, group_of(groups, member)->centre);
		group_of(groups, member)->squares += member->weight * member->distance;
		squares += member->weight * member->distance;
	}
	return squares;
}

/* Returns whether any has moved. */
static bool move_members(const GArray *groups, GArray *members)
{
	bool has_moved = false;

	FOR_EACH (struct member, member, members) {
		for (unsigned i = 0; i < groups->len; i++) {
			double other =
				distance(member->at, g_array_index(groups, struct group, i).centre);

			if (other < member->distance) {
				member->distance = other;
				member->group = i;
				has_moved = true;
			}
		}
	}
	return has_moved;
}

/* It begins at the farthest member of the loosest group, so no chance is involved. */
static double add_group(GArray *groups, GArray *members)
{
	const struct member *seed = (const struct member *)members->data;
	struct group fresh = {0};
	double variance = 0;

	FOR_EACH (const struct member, member, members)
		if (member->group == seed->group
			    ? member->distance > seed->distance
			    : group_of(groups, member)->squares > group_of(groups, seed)->squares)
			seed = member;
	memcpy(fresh.centre, seed->at, sizeof(fresh.centre));
	g_array_append_val(groups, fresh);
	for (unsigned round = 0; round < MOST_ROUNDS && move_members(groups, members); round++)
		variance = move_centres(groups, members);
	return variance;
}

static GArray *pick(const GArray *groups, const GArray *members)
{
	const struct member *first = (const struct member *)members->data;
	const struct member **nearest = SCOPE_NEW(const struct member *, groups->len);
	GArray *points = SCOPE_ARRAY(struct point);

	FOR_EACH (const struct member, member, members)
		if (!nearest[member->group] || member->distance < nearest[member->group]->distance)
			nearest[member->group] = member;
	FOR_EACH (const struct member, member, members)
		if (nearest[member->group] == member)
			g_array_append_vals(
				points,
				&(struct point){member - first, group_of(groups, member)->weight},
				1);
	return points;
}

static double worst_error(const GArray *intervals, const GArray *points)
{
	double worst = 0;

	for (enum figure figure = 0; figure < FIGURES; figure++) {
		double truth = clusters_estimate(intervals, NULL, figure);

		worst = MAX(worst, fabs(clusters_estimate(intervals, points, figure) - truth) /
					   MAX(truth, LEAST_SCALE));
	}
	return worst;
}

GArray *clusters_choose(const GArray *intervals, unsigned most)
{
	g_autoptr(GArray) members = place(intervals);
	g_autoptr(GArray) groups =
		g_array_set_size(g_array_new(false, true, sizeof(struct group)), 1);
	double all = move_centres(groups, members), least_flaw = INFINITY;
	GArray *best = NULL;

	for (double left = all;; left = add_group(groups, members)) {
		GArray *points = pick(groups, members);
		/* In a run that never changes, all the variance is noise. */
		double flaw = MAX(MIN(left / (ENOUGH_VARIANCE * all), sqrt(left) / ENOUGH_ERROR),
				  worst_error(intervals, points) / ENOUGH_ERROR);

		if (!best || flaw < least_flaw) {
			least_flaw = flaw;
			best = points;
		}
		if (flaw <= 1 || groups->len >= MIN(most, members->len))
			return best;
	}
}
