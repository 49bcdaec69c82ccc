#include "client/report/framework/pace.h"

#include <math.h>

/* What counting code adds to a branch, as fitted to the benchmarks. */
#define BRANCH_NS 0.12
#define INDIRECT_BRANCH_NS 3.6
#define LEAST_NATIVE_SHARE 0.25
#define QUICK_NS 0.25
#define STALL_CORRECTION 0.18
#define LEAST_DOUBT 0.12
#define DOUBT_OF_CORRECTION 0.6
/* For code that was too cold, or made too many calls, to be timed. */
#define MOST_LEFT_OUT 1
#define BORROWED_DOUBT 0.4
#define USUAL_NS 0.3
#define USUAL_DOUBT 0.8
#define LEAST_TIMED_NS 120000
#define FADING 0.75

struct small_mix {
	uint8_t branches, indirect;
};

static G_GNUC_NO_INLINE struct small_mix *study(const struct tracerd_block *block)
{
	struct small_mix *lengths = SCOPE_NEW(struct small_mix, block->count), so_far = {0};

	for (size_t i = 0; i < block->count; i++) {
		enum tracerd_branch branch = block->instructions[i]->branch;

		so_far.branches += branch != TRACERD_BRANCH_NONE;
		so_far.indirect += branch == TRACERD_BRANCH_INDIRECT_JUMP ||
				   branch == TRACERD_BRANCH_INDIRECT_CALL ||
				   branch == TRACERD_BRANCH_RETURN;
		lengths[i] = so_far;
	}
	return lengths;
}

void pacer_count(struct pacer *pacer, const struct tracerd_record *run, struct mix *mix)
{
	struct small_mix **lengths =
		DENSE_AT(&pacer->blocks, struct small_mix *, run->block->index);

	if (G_UNLIKELY(!*lengths))
		*lengths = study(run->block);
	mix->instructions += run->size;
	mix->branches += (*lengths)[run->size - 1].branches;
	mix->indirect += (*lengths)[run->size - 1].indirect;
}

struct pace pacer_judge(struct pacer *pacer, const struct mix *mix, uint64_t paced,
			uint64_t paced_ns)
{
	bool is_timed = paced && paced_ns >= LEAST_TIMED_NS;

	pacer->untimed = is_timed ? 0 : pacer->untimed + (mix->instructions > 0);
	if (!is_timed && pacer->untimed <= MOST_LEFT_OUT)
		return (struct pace){0};
	if (!is_timed)
		return pacer->paced ? (struct pace){pacer->paced_ns / pacer->paced, BORROWED_DOUBT}
				    : (struct pace){USUAL_NS, USUAL_DOUBT};

	double counting = (double)paced_ns / (double)paced;
	double added =
		(BRANCH_NS * (double)mix->branches + INDIRECT_BRANCH_NS * (double)mix->indirect) /
		(double)MAX(mix->instructions, 1);
	double native = MAX(counting - added, LEAST_NATIVE_SHARE * counting);

	/* From 0 to 1. Added code leaves a CPU fewer misses to wait for at once. */
	double stalled = CLAMP(log2(native / QUICK_NS) / 2, 0, 1);

	native *= 1 - STALL_CORRECTION * stalled;
	pacer->paced = FADING * pacer->paced + (double)paced;
	pacer->paced_ns = FADING * pacer->paced_ns + native * (double)paced;
	return (struct pace){native, LEAST_DOUBT + DOUBT_OF_CORRECTION * (1 - native / counting) +
					     STALL_CORRECTION * stalled};
}
