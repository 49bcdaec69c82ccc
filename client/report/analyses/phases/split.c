#include "client/report/analyses/phases/split.h"

#include <math.h>

#define SUBJECTS (SUBJECT_KINDS * SUBJECTS_OF_A_KIND)
#define MOST_PHASES 12
#define SHORTEST_PHASE 3
/* So much of the accesses must move to other functions, or other objects. */
#define LEAST_CHANGE 0.25
/* Times the noise, and the logarithm of the number of profiles. At 4 chance splits one run in 300.
 */
#define PENALTY 5

/* Square roots of shares vary alike, whether the share is large or small. */
struct stretch {
	uint64_t start;
	double count;
	double shares[SUBJECTS], roots[SUBJECTS]; /* sums over its profiles */
};

static struct stretch stretch_of(const struct profile *profile)
{
	struct stretch stretch = {profile->start, .count = 1};

	for (size_t kind = 0, at = 0; kind < SUBJECT_KINDS; kind++) {
		double all = 0;

		for (size_t i = 0; i < SUBJECTS_OF_A_KIND; i++)
			all += profile->accesses[kind][i];
		for (size_t i = 0; i < SUBJECTS_OF_A_KIND; i++, at++) {
			stretch.shares[at] = profile->accesses[kind][i] / MAX(all, 1);
			stretch.roots[at] = sqrt(stretch.shares[at]);
		}
	}
	return stretch;
}

/* By how much the squares around the means grow if the two become one. */
static double cost_of_joining(const struct stretch *a, const struct stretch *b)
{
	double squares = 0;

	for (size_t i = 0; i < SUBJECTS; i++)
		squares += pow(a->roots[i] / a->count - b->roots[i] / b->count, 2);
	return squares * a->count * b->count / (a->count + b->count);
}

static bool differ(const struct stretch *a, const struct stretch *b)
{
	double moved[SUBJECT_KINDS] = {0};

	for (size_t i = 0; i < SUBJECTS; i++)
		moved[i / SUBJECTS_OF_A_KIND] +=
			fabs(a->shares[i] / a->count - b->shares[i] / b->count) / 2;
	return MAX(moved[0], moved[1]) >= LEAST_CHANGE && MIN(a->count, b->count) >= SHORTEST_PHASE;
}

/* The one to join with the next, or NULL. */
static struct stretch *most_alike(const GArray *stretches, double penalty)
{
	struct stretch *best = NULL;
	double least = INFINITY;

	FOR_EACH_ITEM (struct stretch, stretch, stretches->data, stretches->len - 1) {
		double cost = cost_of_joining(stretch, stretch + 1);

		if (cost < least && (stretches->len > MOST_PHASES || cost <= penalty ||
				     !differ(stretch, stretch + 1))) {
			least = cost;
			best = stretch;
		}
	}
	return best;
}

GArray *split_into_phases(const GArray *profiles)
{
	g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(struct stretch));
	GArray *starts = SCOPE_ARRAY(uint64_t);
	double noise = 0;

	if (!profiles->len)
		return starts;
	FOR_EACH (const struct profile, profile, profiles) {
		struct stretch stretch = stretch_of(profile);

		g_array_append_val(stretches, stretch);
	}
	FOR_EACH_ITEM (const struct stretch, stretch, stretches->data, stretches->len - 1)
		noise += cost_of_joining(stretch, stretch + 1) / profiles->len;
	for (struct stretch *first;
	     (first = most_alike(stretches, PENALTY * noise * log(profiles->len)));) {
		first->count += first[1].count;
		for (size_t i = 0; i < SUBJECTS; i++) {
			first->shares[i] += first[1].shares[i];
			first->roots[i] += first[1].roots[i];
		}
		g_array_remove_index(stretches, first + 1 - (struct stretch *)stretches->data);
	}
	FOR_EACH (const struct stretch, stretch, stretches)
		g_array_append_val(starts, stretch->start);
	return starts;
}
