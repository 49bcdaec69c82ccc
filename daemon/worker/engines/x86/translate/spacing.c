#include "daemon/worker/engines/x86/translate/spacing.h"

#include <glib.h>
#include <xxhash.h>

#define SLOT_US 256
/* Keeps a burst that costs more than expected from putting the next one off its time. */
#define PLANNED_SHARE 0.92
/* The most that these may take of what is allowed, so that there are some bursts in any case. */
#define START_UP_SHARE 0.1
#define BACKGROUND_SHARE 0.7
#define MOST_LEVELS 40

static uint64_t dice(uint64_t block, unsigned level)
{
	return XXH64(&block, sizeof(block), level);
}

/* Each block of 2^level slots has the slot of one of its halves. */
static uint64_t slot_of(uint64_t block, unsigned level)
{
	for (; level; level--)
		block = 2 * block + (dice(block, level) & 1);
	return block;
}

/* The first from this one on, at a mean distance of so many. */
static uint64_t next_slot(uint64_t first, double distance)
{
	unsigned level = MIN(g_bit_storage((uint64_t)MAX(distance, 1)) - 1, MOST_LEVELS);
	double losers_kept = 2 * (double)(UINT64_C(1) << level) / distance - 1;

	for (uint64_t block = first >> level;; block++) {
		uint64_t slot = slot_of(block, level), thrown = dice(block / 2, level + 1);

		if (slot >= first &&
		    ((thrown & 1) == (block & 1) || (double)(thrown >> 11) / 0x1p53 < losers_kept))
			return slot;
	}
}

int64_t spacing_next(const struct costs *costs, double overhead, int64_t wall_us)
{
	double share = overhead / (1 + overhead), allowed = share * MAX(costs->elapsed, 1);
	double aside = MIN(costs->start_up, START_UP_SHARE * allowed) +
		       MIN(costs->background, BACKGROUND_SHARE * allowed);
	double in_bytes =
		costs->bytes / MAX(costs->busy_threads, 1) / BYTES_PER_SECOND_OF_COST * 1e6;
	double spent = MAX(costs->bursts + aside, in_bytes);
	double wait = MAX((spent + costs->of_next_burst) / share - costs->elapsed, 0);
	double left = share * PLANNED_SHARE * (1 - aside / allowed);
	uint64_t first = (uint64_t)((double)wall_us + wait) / SLOT_US + 1;

	return (int64_t)next_slot(first, costs->of_next_burst / left / SLOT_US) * SLOT_US;
}
