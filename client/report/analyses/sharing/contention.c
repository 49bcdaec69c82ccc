#include "client/report/analyses/sharing/contention.h"

/* Bounds the search at each transfer. Later sites of a side still count in its totals. */
#define SITES_PER_SIDE 32
/* Up to this many, a search is quicker than a table, and takes no memory. */
#define FEW_SIDES 64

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
	g_clear_pointer(&contention->positions, g_hash_table_unref);
	g_free(contention);
}

void contention_set_past(struct contention *contention, uint32_t thread, uint64_t written)
{
	contention->maybe_dirty = 0;
	if (written)
		contention_touch(contention, contention_side(contention, thread), written, true);
}

/* side_count if the thread has no side. */
static uint32_t find_side(const struct contention *contention, uint32_t thread)
{
	uint32_t i = 0;

	if (contention->positions) {
		i = GPOINTER_TO_UINT(
			g_hash_table_lookup(contention->positions, GUINT_TO_POINTER(thread)));
		return i ? i - 1 : contention->side_count;
	}
	while (i < contention->side_count && contention->sides[i].thread != thread)
		i++;
	return i;
}

static void add_side(struct contention *contention, uint32_t thread)
{
	uint32_t count = ++contention->side_count;

	contention->sides = g_renew(struct side, contention->sides,
				    count <= FEW_SIDES ? count : 1U << g_bit_storage(count));
	contention->sides[count - 1] = (struct side){.thread = thread};
	contention->footprint += sizeof(struct side);
	if (count <= FEW_SIDES)
		return;
	if (!contention->positions)
		contention->positions = g_hash_table_new(NULL, NULL);
	for (uint32_t i = g_hash_table_size(contention->positions); i < count; i++)
		g_hash_table_insert(contention->positions,
				    GUINT_TO_POINTER(contention->sides[i].thread),
				    GUINT_TO_POINTER(i + 1));
}

struct side *contention_side(struct contention *contention, uint32_t thread)
{
	uint32_t i = contention->current;

	if (i < contention->side_count && contention->sides[i].thread == thread)
		return &contention->sides[i];
	i = contention->current = find_side(contention, thread);
	if (i == contention->side_count)
		add_side(contention, thread);
	return &contention->sides[i];
}

static void own(struct contention *line, struct side *side, uint64_t bytes)
{
	if (bytes && !side->owned) {
		side->next_owner = line->first_owner;
		line->first_owner = side - line->sides + 1;
	}
	side->owned |= bytes;
}

static void disown(struct contention *line, uint64_t bytes)
{
	for (uint32_t *link = &line->first_owner; *link;) {
		struct side *side = &line->sides[*link - 1];

		side->owned &= ~bytes;
		if (side->owned)
			link = &side->next_owner;
		else
			*link = side->next_owner;
	}
}

static enum verdict touch_by_read(struct contention *line, struct side *side, uint64_t bytes)
{
	uint64_t foreign = bytes & line->touched & ~line->shared & ~side->owned;
	uint64_t doubtful = bytes & line->maybe_dirty & ~side->read;
	enum verdict verdict = doubtful ? VERDICT_UNKNOWN : VERDICT_FALSE;

	if (foreign & line->dirty)
		verdict = VERDICT_TRUE;
	side->read |= bytes;
	own(line, side, bytes & ~line->touched);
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

	if (foreign) {
		verdict = VERDICT_TRUE;
		disown(line, bytes);
	}
	side->written |= bytes;
	own(line, side, bytes);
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
		    site->write == like->write && site->data.object == like->data.object)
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
