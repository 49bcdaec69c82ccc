#include "client/model/heap/sites.h"

struct sites *sites_new(void)
{
	struct sites *sites = g_new0(struct sites, 1);

	sites->by_stack = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return sites;
}

void sites_free(struct sites *sites)
{
	if (sites)
		g_hash_table_unref(sites->by_stack);
	g_free(sites);
}

struct usage site_at_peak(const struct sites *sites, const struct site *site)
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
	struct site *site = block->site;

	site->at_peak = site_at_peak(sites, site);
	site->peaks_seen = sites->peaks;
	add_block(&site->live, block, sign);
	add_block(&sites->live, block, sign);
	if (sites->live.bytes > sites->peak_bytes) {
		sites->peak_bytes = sites->live.bytes;
		sites->peaks++;
	}
}

void sites_count_in(struct sites *sites, struct heap *heap, struct heap_block *block, bool is_new)
{
	if (!sites)
		return;

	uint64_t stack = block->life.allocated.stack;

	block->site = g_hash_table_lookup(sites->by_stack, GSIZE_TO_POINTER(stack));
	if (!block->site) {
		block->site = g_new(struct site, 1);
		*block->site = (struct site){.stack = stack, .heap = heap};
		g_hash_table_insert(sites->by_stack, GSIZE_TO_POINTER(stack), block->site);
	}
	change_site(sites, block, 1);
	if (is_new)
		add_block(&block->site->total, block, 1);
}

void sites_count_out(struct sites *sites, struct heap_block *block)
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
