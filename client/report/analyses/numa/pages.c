#include "client/report/analyses/numa/pages.h"

/* The kernel is asked about so many small pages at a time, also within a page of 1 GiB. */
#define HUGE_PAGE_PARTS 512

struct waiting {
	struct reference reference;
	uint32_t space;
	uint64_t page;
	uint64_t accesses;
	struct waiting *next;
};

struct page {
	struct waiting *waiting;
	uint64_t order; /* of its first touch among all; 0 if the trace has none */
	uint32_t node;	/* plus 1; 0 while unknown */
	bool present, pinned, huge;
	bool unclaimed; /* it appeared during the trace, and no write has been seen yet */
};

static guint waiting_hash(const void *key)
{
	const struct waiting *waiting = key;

	return (waiting->page * 131071 + waiting->reference.instruction) * 8191 +
	       waiting->reference.thread;
}

static gboolean waiting_equal(const void *first, const void *second)
{
	const struct waiting *a = first, *b = second;

	return a->page == b->page && a->space == b->space &&
	       !memcmp(&a->reference, &b->reference, sizeof(a->reference));
}

void pages_init(struct pages *pages, struct numa_counts *counts, bool replay, unsigned shift)
{
	*pages = (struct pages){
		.counts = counts,
		.replay = replay,
		.shift = shift,
		.memory_nodes = SCOPE_ARRAY(uint32_t),
		.by_node = SCOPE_NEW(struct node_pages, counts->topology->node_count),
		.waiting = OWNED(g_hash_table_new_full(waiting_hash, waiting_equal, g_free, NULL),
				 g_hash_table_unref),
	};
	for (uint32_t i = 0; i < counts->topology->node_count; i++)
		if (counts->topology->nodes[i].has_memory)
			g_array_append_val(pages->memory_nodes, i);
	sparse_init(&pages->table, sizeof(struct page), "the table of pages");
}

static uint64_t small_pages(const struct pages *pages)
{
	return UINT64_C(1) << (pages->shift - SMALL_PAGE_SHIFT);
}

static void set_node(struct pages *pages, struct page *page, uint32_t node)
{
	if (page->node)
		pages->by_node[page->node - 1].now -= small_pages(pages);
	page->node = node + 1;
	if (page->node) {
		struct node_pages *count = &pages->by_node[node];

		count->now += small_pages(pages);
		count->peak = MAX(count->peak, count->now);
	}
}

/* The page's first touch placed `placed` pages: 0 if a neighbour's brought in a huge one. */
static void release(struct pages *pages, struct page *page, uint64_t placed)
{
	for (struct waiting *waiting = page->waiting, *next; waiting; waiting = next) {
		struct reference reference = waiting->reference;

		if (!placed)
			reference.flags &= ~REFERENCE_FIRST_TOUCH;
		if (page->pinned && !(reference.flags & REFERENCE_FIRST_TOUCH))
			reference.flags |= REFERENCE_PAGE_PINNED;
		numa_counts_add(pages->counts, &reference, page->node - 1, waiting->accesses,
				placed);
		next = waiting->next;
		g_hash_table_remove(pages->waiting, waiting);
	}
	page->waiting = NULL;
}

static void count_or_wait(struct pages *pages, struct page *page, struct waiting key)
{
	if (page->node) {
		numa_counts_add(pages->counts, &key.reference, page->node - 1, key.accesses,
				page->huge ? HUGE_PAGE_PARTS : small_pages(pages));
		return;
	}

	struct waiting *waiting = g_hash_table_lookup(pages->waiting, &key);

	if (waiting) {
		waiting->accesses += key.accesses;
		return;
	}
	key.next = page->waiting;
	page->waiting = memory_resize(NULL, 1, sizeof(key), "accesses to pages not yet located");
	*page->waiting = key;
	g_hash_table_add(pages->waiting, page->waiting);
}

/* TOPOLOGY_NO_NODE if only the trace can tell. */
static uint32_t predict(const struct pages *pages, uint64_t number,
			const struct reference *reference, struct placing placing)
{
	const GArray *nodes = pages->memory_nodes;

	if (nodes->len == 1 || (pages->replay && placing.interleaved))
		return g_array_index(nodes, uint32_t, number % nodes->len);
	return pages->replay ? nearest_with_memory(pages->counts->topology, reference->cpu_node)
			     : TOPOLOGY_NO_NODE;
}

bool pages_is_fresh(const struct pages *pages, uint32_t space, uint64_t address)
{
	const struct page *page = sparse_find(&pages->table, space, address >> pages->shift);

	return !page || !page->present || page->unclaimed;
}

/* One write brought in all parts of a huge page. */
static void claim_huge_page(struct pages *pages, uint32_t space, uint64_t number, bool pinned)
{
	for (uint64_t i = 0; i < HUGE_PAGE_PARTS; i++) {
		struct page *part =
			sparse_find(&pages->table, space, (number & -HUGE_PAGE_PARTS) + i);

		if (part && part->unclaimed) {
			part->unclaimed = false;
			part->pinned = pinned;
		}
	}
}

void pages_touch(struct pages *pages, uint32_t space, uint64_t address, struct reference *reference,
		 struct placing placing, uint64_t accesses)
{
	uint64_t number = address >> pages->shift;
	struct page *page = SPARSE_AT(&pages->table, struct page, space, number);
	bool first = placing.write && !page->present;

	/* Before a write, a read gets the zero page or a file's. A replay makes that local. */
	if (first || !page->node)
		set_node(pages, page, predict(pages, number, reference, placing));
	/* A scan can come between a page's fault and the write that caused it. */
	if (G_UNLIKELY(page->unclaimed && placing.write)) {
		first = placing.interleaved || page->node - 1 == reference->cpu_node;
		if (page->huge)
			claim_huge_page(pages, space, number, placing.pinned || !first);
		page->unclaimed = false;
	}
	if (first) {
		page->present = true;
		page->pinned = placing.pinned;
		page->order = ++pages->first_touches;
	}
	if (page->pinned || !page->present)
		reference->flags |= REFERENCE_PAGE_PINNED;
	if (G_LIKELY(page->node && !first)) {
		numa_counts_add(pages->counts, reference, page->node - 1, accesses, 0);
		return;
	}

	struct waiting key = {*reference, space, number, accesses, NULL};

	if (first) {
		struct waiting touch = key;

		touch.reference.flags |= REFERENCE_FIRST_TOUCH;
		touch.accesses = MIN(accesses, 1);
		key.accesses -= touch.accesses;
		count_or_wait(pages, page, touch);
	}
	if (key.accesses)
		count_or_wait(pages, page, key);
}

/* The pages from `first` came in together, with the earliest touch of any. */
static uint64_t place_together(struct pages *pages, uint32_t space, uint64_t first, uint64_t count,
			       uint32_t node, bool old)
{
	struct page earliest = {.pinned = true};
	bool seen_before = false;
	uint64_t moved = 0;

	for (uint64_t i = 0; i < count; i++) {
		const struct page *page = SPARSE_AT(&pages->table, struct page, space, first + i);

		seen_before |= page->node;
		if (page->order && (!earliest.order || page->order < earliest.order))
			earliest = *page;
	}
	for (uint64_t i = 0; i < count; i++) {
		struct page *page = SPARSE_AT(&pages->table, struct page, space, first + i);
		uint64_t placed = page->order == earliest.order ? count : 0;

		moved += page->node && page->node != node + 1;
		pages->huge += count > 1 && !page->huge;
		page->huge |= count > 1;
		/* Small pages that the kernel merged later each had their own first touch. */
		if (seen_before)
			placed = 1;
		if (!page->present || !seen_before)
			page->pinned = earliest.pinned;
		page->unclaimed |= !page->present && !earliest.order && !old;
		page->present = true;
		set_node(pages, page, node);
		release(pages, page, placed);
	}
	return moved;
}

uint64_t pages_place(struct pages *pages, uint32_t space, uint64_t start, uint64_t length,
		     uint32_t node, uint64_t page_size, bool old)
{
	uint64_t first = start >> pages->shift, count = length >> pages->shift;
	uint64_t step = MAX(page_size >> pages->shift, 1), moved = 0;

	for (uint64_t done = 0; done < count; done += step)
		moved += place_together(pages, space, first + done, MIN(step, count - done), node,
					old);
	return moved;
}

/* Only pages that lie wholly in the range. */
static void visit_range(struct pages *pages, uint32_t space, uint64_t start, uint64_t length,
			sparse_visitor *visitor, void *context)
{
	uint64_t small = (UINT64_C(1) << SMALL_PAGE_SHIFT) - 1;
	uint64_t within = (UINT64_C(1) << pages->shift) - 1;

	sparse_visit_range(&pages->table, space, (start + within) >> pages->shift,
			   (start + length + small) >> pages->shift, visitor, context);
}

static void pin_page(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t space,
		     G_GNUC_UNUSED uint64_t number, void *page)
{
	((struct page *)page)->pinned = true;
}

void pages_pin(struct pages *pages, uint32_t space, uint64_t start, uint64_t length)
{
	visit_range(pages, space, start, length, pin_page, NULL);
}

static void drop_page(void *pages, G_GNUC_UNUSED uint32_t space, G_GNUC_UNUSED uint64_t number,
		      void *item)
{
	struct page *page = item;

	release(pages, page, 1);
	set_node(pages, page, TOPOLOGY_NO_NODE);
	*page = (struct page){0};
}

void pages_drop(struct pages *pages, uint32_t space, uint64_t start, uint64_t length)
{
	visit_range(pages, space, start, length, drop_page, pages);
}

struct moved_page {
	uint64_t number;
	struct page page;
};

static void lift_page(void *lifted, G_GNUC_UNUSED uint32_t space, uint64_t number, void *item)
{
	struct page *page = item;

	if (page->present || page->node || page->waiting)
		g_array_append_vals(lifted, &(struct moved_page){number, *page}, 1);
	*page = (struct page){0};
}

void pages_move(struct pages *pages, uint32_t space, uint64_t start, uint64_t length, uint64_t to)
{
	g_autoptr(GArray) lifted = g_array_new(false, false, sizeof(struct moved_page));

	visit_range(pages, space, start, length, lift_page, lifted);
	FOR_EACH (struct moved_page, moved, lifted) {
		uint64_t address = (moved->number << pages->shift) - start + to;
		struct page *page =
			SPARSE_AT(&pages->table, struct page, space, address >> pages->shift);

		/* What waits is keyed by the old address, which may be used again. */
		release(pages, &moved->page, 1);
		drop_page(pages, space, 0, page);
		*page = moved->page;
	}
}

void pages_finish(struct pages *pages)
{
	sparse_visit(&pages->table, drop_page, pages);
}
