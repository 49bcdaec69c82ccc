#include "client/report/sharing/contention.h"

/* Bounds the search at each transfer. Later sites of a side still count in its totals. */
#define SITES_PER_SIDE 32

struct contention *contention_new(uint32_t space, uint64_t line)
{
	struct contention *contention = g_new(struct contention, 1);

	*contention = (struct contention){
		.line = line,
		.space = space,
		.maybe_touched = UINT64_MAX,
		.maybe_dirty = UINT64_MAX,
		.footprint = sizeof(*contention),
	};
	return contention;
}

void contention_free(struct contention *contention)
{
	for (uint32_t i = 0; i < contention->side_count; i++)
		g_free(contention->sides[i].sites);
	g_free(contention->sides);
	g_free(contention);
}

void contention_set_past(struct contention *contention, uint32_t thread, uint64_t written)
{
	contention->maybe_dirty = 0;
	if (written)
		contention_touch(contention, contention_side(contention, thread), written, true);
}

struct side *contention_side(struct contention *contention, uint32_t thread)
{
	uint32_t i = contention->current;

	if (i < contention->side_count && contention->sides[i].thread == thread)
		return &contention->sides[i];
	for (i = 0; i < contention->side_count && contention->sides[i].thread != thread;)
		i++;
	if (i == contention->side_count) {
		contention->sides =
			g_renew(struct side, contention->sides, ++contention->side_count);
		contention->sides[i] = (struct side){.thread = thread};
		contention->footprint += sizeof(struct side);
	}
	contention->current = i;
	return &contention->sides[i];
}

static enum verdict touch_by_read(struct contention *line, struct side *side, uint64_t bytes)
{
	uint64_t foreign = bytes & line->touched & ~line->shared & ~side->owned;
	uint64_t doubtful = bytes & line->maybe_dirty & ~side->read;
	enum verdict verdict = doubtful ? VERDICT_UNKNOWN : VERDICT_FALSE;

	if (foreign & line->dirty)
		verdict = VERDICT_TRUE;
	side->read |= bytes;
	side->owned |= bytes & ~line->touched;
	line->shared |= foreign;
	line->dirty &= ~foreign;
	/* An unseen write stays in doubt: it may have been this thread's own. */
	line->maybe_dirty &= ~foreign;
	return verdict;
}

static enum verdict touch_by_write(struct contention *line, struct side *side, uint64_t bytes)
{
	uint64_t foreign = bytes & line->touched & (line->shared | ~side->owned);
	enum verdict verdict = bytes & line->maybe_touched ? VERDICT_UNKNOWN : VERDICT_FALSE;

	if (foreign)
		verdict = VERDICT_TRUE;
	for (uint32_t i = 0; foreign && i < line->side_count; i++)
		line->sides[i].owned &= ~bytes;
	side->written |= bytes;
	side->owned |= bytes;
	line->shared &= ~bytes;
	line->dirty |= bytes;
	line->maybe_dirty &= ~bytes;
	line->maybe_touched &= ~bytes;
	return verdict;
}

enum verdict contention_touch(struct contention *contention, struct side *side, uint64_t bytes,
			      bool write)
{
	enum verdict verdict = write ? touch_by_write(contention, side, bytes)
				     : touch_by_read(contention, side, bytes);

	contention->touched |= bytes;
	return verdict;
}

struct site *contention_site(struct contention *contention, struct side *side,
			     const struct site *like)
{
	struct site *rarest = side->sites;

	for (uint32_t i = 0; i < side->site_count; i++) {
		struct site *site = &side->sites[i];

		if (site->instruction == like->instruction && site->address == like->address &&
		    site->write == like->write && site->holder.object == like->holder.object)
			return site;
		if (site->transfers < rarest->transfers)
			rarest = site;
	}
	if (side->site_count < SITES_PER_SIDE) {
		side->sites = g_renew(struct site, side->sites, ++side->site_count);
		rarest = &side->sites[side->site_count - 1];
		contention->footprint += sizeof(struct site);
	}
	*rarest = *like;
	return rarest;
}

enum verdict contention_verdict(const struct contention *contention)
{
	const uint64_t *count = contention->verdicts;

	if (count[VERDICT_FALSE] > count[VERDICT_TRUE])
		return VERDICT_FALSE;
	return count[VERDICT_TRUE] ? VERDICT_TRUE : VERDICT_UNKNOWN;
}
