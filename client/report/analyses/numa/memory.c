#include "client/report/analyses/numa/memory.h"

#include "client/report/analyses/cache/layout.h"
#include "client/report/analyses/cache/ranked.h"

/* Samples cannot fill a cache. An object below this size is taken to stay in one. */
#define CACHED_SIZE (1 << 20)

/* Most accesses end here, which spares a look at the large cache, and a miss in the real ones. */
#define RECENT_LINES 4096

struct node_cache {
	struct ranked *lines;
	uint64_t recent[RECENT_LINES];
};

/* Boyer and Moore's vote among the other nodes: `lead` is at most the leader's count. */
struct page_users {
	uint32_t first, leader; /* nodes, plus 1 */
	uint32_t object;
	uint64_t by_first, lead;
};

static void note_user(struct page_users *users, uint32_t node, const struct object *object)
{
	users->object = object->index;
	users->first = users->first ?: node + 1;
	if (users->first == node + 1) {
		/* The touch that places the page is to move with it. */
		users->by_first += users->leader != 0;
		return;
	}
	if (!users->lead)
		users->leader = node + 1;
	users->lead += users->leader == node + 1 ? 1 : -1;
}

static void add_movable(void *movable, G_GNUC_UNUSED uint32_t space, G_GNUC_UNUSED uint64_t page,
			void *item)
{
	const struct page_users *users = item;

	if (users->lead > users->by_first)
		*DENSE_AT(movable, uint64_t, users->object) += users->lead - users->by_first;
}

void node_caches_find_movable(struct node_caches *caches, struct dense *movable)
{
	sparse_visit(&caches->users, add_movable, movable);
}

void node_caches_init(struct node_caches *caches, struct trace *trace,
		      const struct topology *topology)
{
	*caches = (struct node_caches){
		trace,
		.sets = MAX(layout_last_level(layout_of_trace(trace->header, topology,
							      trace->line_size, trace->page_size))
					    ->size /
				    trace->line_size / RANKED_MAX_WAYS,
			    1),
		.nodes = topology->node_count,
	};
	sparse_init(&caches->users, sizeof(struct page_users), "the table of pages");
}

bool reaches_memory(struct node_caches *caches, uint32_t node, uint32_t space,
		    const struct object *object, uint64_t address, uint64_t size)
{
	if (!caches->trace->exact)
		return !object->size || object->size >= CACHED_SIZE || object->kind == OBJECT_HEAP;

	struct node_cache **cache =
		DENSE_AT(&caches->by_node, struct node_cache *, MIN(node, caches->nodes));
	unsigned shift = __builtin_ctzll(caches->trace->line_size);
	bool hits = true;

	if (G_UNLIKELY(!*cache)) {
		*cache = SCOPE_NEW(struct node_cache, 1);
		(*cache)->lines = ranked_new(caches->sets, RANKED_MAX_WAYS);
	}
	for (uint64_t i = 0; i <= (size - 1) >> shift; i++) {
		uint64_t tag = ((address >> shift) + i) ^ (uint64_t)space << TAG_SPACE_SHIFT;
		uint64_t *recent = &(*cache)->recent[tag % RECENT_LINES];

		hits = *recent == tag || ranked_access((*cache)->lines, tag);
		*recent = tag;
		if (!hits && caches->nodes > 1 && node < caches->nodes)
			note_user(SPARSE_AT(&caches->users, struct page_users, space,
					    address / caches->trace->page_size),
				  node, object);
	}
	return !hits;
}
