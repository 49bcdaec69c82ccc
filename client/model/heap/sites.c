#include "client/model/heap/sites.h"

struct usage site_at_peak(const struct sites *sites, const struct heap_site *site)
{
	/* One that has not changed since the last peak still has what it had then. */
	return site->peaks_seen == sites->peaks ? site->at_peak : site->live;
}

static void add_block(struct usage *usage, const struct heap_block *block, int sign)
{
	usage->bytes += sign * block->life.size;
	usage->blocks += sign;
}

static void change_site(struct sites *sites, const struct heap_block *block, int sign)
{
	struct heap_site *site = block->site;

	site->at_peak = site_at_peak(sites, site);
	site->peaks_seen = sites->peaks;
	add_block(&site->live, block, sign);
	add_block(&sites->live, block, sign);
	if (sites->live.bytes > sites->peak_bytes) {
		sites->peak_bytes = sites->live.bytes;
		sites->peaks++;
	}
}

void sites_count_in(struct sites *sites, uint32_t space, struct heap_block *block, bool is_new)
{
	if (!sites)
		return;

	struct heap_site like = {.stack = block->life.allocated.stack, .space = space};

	block->site = TABLE_ROW(&sites->by_stack, &like, space);
	change_site(sites, block, 1);
	if (is_new)
		add_block(&block->site->total, block, 1);
}

void sites_count_out(void *sites, struct heap_block *block)
{
	if (block->site)
		change_site(sites, block, -1);
	block->site = NULL;
}

void block_leave_over(const struct heap_block *block)
{
	if (block->site)
		add_block(&block->site->left_over, block, 1);
}
