#include "daemon/worker/engines/x86/translate/blocks.h"

#include "daemon/worker/engines/x86/translate/emit/block.h"
#include "daemon/worker/engines/x86/translate/emit/prologue.h"
#include "daemon/worker/engines/x86/translate/emit/sequence.h"
#include "daemon/worker/engines/x86/translate/live_source.h"
#include "daemon/worker/engines/x86/translate/sequences.h"
#include "daemon/worker/observers/modules.h"

#include <string.h>

bool blocks_is_current(const struct entry *entry, const struct space *space)
{
	uint8_t bytes[BLOCK_MAX_INSTRUCTIONS * X86_MAX_LENGTH];
	size_t size = entry->high - entry->low;

	return !entry->copy || (space_read(space, entry->low, bytes, size) == size &&
				memcmp(bytes, entry->copy, size) == 0);
}

static void keep_copy(const struct block *block, const struct space *space, struct entry *entry)
{
	/* These are the bytes that were decoded, which a second read might not give. */
	if (block->count)
		entry->high = block->instructions[block->count - 1].pc +
			      block->instructions[block->count - 1].length;
	entry->copy = g_malloc0(entry->high - entry->low);
	if (!block->count)
		space_read(space, entry->low, entry->copy, entry->high - entry->low);
	for (unsigned i = 0; i < block->count; i++)
		memcpy(entry->copy + (block->instructions[i].pc - entry->low),
		       block->instructions[i].bytes, block->instructions[i].length);
}

static struct limb *limb_new(struct entry *entry, const struct plan *plan)
{
	struct limb *limb = g_malloc(sizeof(*limb) + (plan->count + 1) * sizeof(*limb->pcs));
	const struct route *route = plan->scan->order.route;

	*limb = (struct limb){
		.entry = entry,
		.count = plan->count,
		.fork = scan_fork(plan->scan),
		.exits = route ? g_new0(struct limb_exit, plan->count) : NULL,
	};
	for (unsigned i = 0; i < plan->count; i++)
		limb->pcs[i] = plan->steps[i].instruction->pc;
	limb->pcs[plan->count] = plan->steps[plan->count - 1].next_pc;
	return limb;
}

/* One for each stretch of the limb's own instructions that lies in one mapping. */
static void add_extents(struct cache *cache, const struct limb *limb, const struct block *block)
{
	uint64_t low = UINT64_MAX, high = 0;

	for (unsigned i = limb->fork; i < limb->count; i++) {
		low = MIN(low, limb->pcs[i]);
		high = MAX(high, limb->pcs[i] + block->instructions[i].length);
		if (i + 1 == limb->count || block->instructions[i + 1].new_mapping) {
			cache_add_extent(cache, limb->entry, low, high);
			low = UINT64_MAX;
			high = 0;
		}
	}
}

static struct block_order order_for(const struct thread *thread, const struct entry *entry,
				    const struct route *route)
{
	const struct request *request = thread->tracer->job->request;

	return (struct block_order){
		.pc = entry->pc,
		.flavour = entry->flavour,
		.route = route,
		.marks_branches = request_follows_calls(request),
		.hooks_returns = request->allocations,
		.calls_only = !request_logs_runs(request),
		.tests_links = request->watch && watches_of(thread->space)->has_links &&
			       entry->flavour == FLAVOUR_LOGGING,
		.logs_data = request->values && entry->flavour == FLAVOUR_LOGGING,
		.is_function_entry = space_is_function_entry(thread->space, entry->pc),
		.hook = entry->flavour == FLAVOUR_LOGGING ? space_hook_at(thread->space, entry->pc)
							  : (union hook){.word = 0},
	};
}

/* A block on its way into the cache. */
struct translation {
	struct scan scan;
	struct plan plan;
	struct block_job job;
};

/* Returns false if there is no instruction, or if the scan has made the cache forget the entry. */
static bool prepare(struct translation *t, struct cache *cache, struct thread *thread,
		    const struct entry *entry, const struct route *route)
{
	const struct live_source live = live_source(cache, thread);
	const struct block_order order = order_for(thread, entry, route);
	uint32_t generation = entry->generation;

	scan_block(&t->scan, &live.source, &order);
	if (t->scan.kind == ENTRY_MISSING || entry->generation != generation)
		return false;
	plan_block(&t->plan, &t->scan);
	t->job = (struct block_job){cache, thread->tracer->job->writer, .plan = &t->plan};
	return true;
}

/* Gives a missing entry its kind, and its code if it is to have any. */
static void install(struct translation *t, const struct space *space, struct entry *entry)
{
	const struct scan *scan = &t->scan;
	struct block_job *job = &t->job;

	entry->kind = scan->kind;
	entry->check = scan->check;
	entry->obstacle = scan->obstacle;
	entry->low = scan->low;
	entry->high = scan->high;
	entry->is_hot = scan->order.route;
	if (scan->is_volatile)
		keep_copy(&scan->plan.block, space, entry);
	else if (entry->kind == ENTRY_LINKED && t->plan.logs_runs && t->plan.count)
		job->limb = limb_new(entry, &t->plan);
	job->with_landing &= entry->kind == ENTRY_LINKED;
	if (entry->kind == ENTRY_RARE || entry->kind == ENTRY_UNHOSTED)
		t->plan.successor_count = 0;
	else
		emit_block(job, entry);
	if (job->limb) {
		job->limb->may_be_loop = entry->is_hot && !job->as_loop &&
					 job->limb->pcs[job->limb->count] == entry->pc;
		cache_add_limb(job->cache, job->limb);
		if (scan->has_left)
			add_extents(job->cache, job->limb, &scan->plan.block);
	}
	cache_publish(job->cache, entry);
	if (job->with_landing)
		cache_publish_landing(job->cache, entry);
}

/* Returns false if there is no plan, and so are no successors. */
static bool translate(struct translation *t, struct cache *cache, struct thread *thread,
		      struct entry *entry, bool with_landing)
{
	const struct rseq_section *section = sequences_starting_at(cache, entry->pc);

	if (section) {
		const struct live_source live = live_source(cache, thread);
		const struct block_order order = order_for(thread, entry, NULL);

		emit_sequence(cache, thread->tracer->job->writer, entry, &live.source, &order,
			      section);
		return false;
	}
	if (!prepare(t, cache, thread, entry, NULL))
		return false;
	t->job.with_landing = with_landing;
	install(t, thread->space, entry);
	return true;
}

static bool is_missing(const struct entry *entry, bool with_landing)
{
	return entry->kind == ENTRY_MISSING ||
	       (with_landing && entry->kind == ENTRY_LINKED && !entry->landing);
}

/* `depth` is that of its successors. */
static void provide(struct thread *thread, struct entry *entry, bool with_landing, unsigned depth)
{
	struct host *host = host_of(thread);
	struct translation t;

	if (entry->kind == ENTRY_MISSING &&
	    translate(&t, &host->cache, thread, entry, with_landing))
		ahead_add_successors(&host->ahead, &t.plan, depth);
	if (with_landing && entry->kind == ENTRY_LINKED && !entry->landing)
		emit_late_landing(&host->cache, entry);
}

void blocks_translate(struct thread *thread, struct entry *entry, bool with_landing)
{
	provide(thread, entry, with_landing, 0);
}

bool blocks_translate_ahead(struct thread *thread)
{
	struct host *host = host_of(thread);
	struct wish wish;

	while (!cache_is_full(&host->cache) && ahead_take(&host->ahead, &wish)) {
		struct entry *entry = cache_entry(&host->cache, wish.flavour, wish.block.pc);

		if (is_missing(entry, wish.block.with_landing)) {
			provide(thread, entry, wish.block.with_landing, wish.depth + 1);
			return true;
		}
	}
	return false;
}

/* Whether it is a block that can follow a route. */
static bool prepare_hot(struct translation *t, struct cache *cache, struct thread *thread,
			const struct entry *entry, const struct route *route)
{
	return prepare(t, cache, thread, entry, route) && t->scan.kind == ENTRY_LINKED &&
	       !t->scan.is_volatile && t->plan.count;
}

static void replace(struct translation *t, const struct space *space, struct entry *entry)
{
	t->job.with_landing = entry->landing;
	cache_forget_entry(t->job.cache, entry);
	install(t, space, entry);
}

void blocks_retranslate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct route *route)
{
	struct translation t;

	entry->heat = 0;
	if (prepare_hot(&t, cache, thread, entry, route))
		replace(&t, thread->space, entry);
}

void blocks_retranslate_as_loop(struct cache *cache, struct thread *thread, struct limb *first)
{
	struct route route = {.count = first->count + 1, .is_closed = true};
	struct entry *entry = first->entry;
	struct translation t;

	first->may_be_loop = false;
	memcpy(route.pcs, first->pcs, route.count * sizeof(*route.pcs));
	if (!prepare_hot(&t, cache, thread, entry, &route) || !plan_is_strided_loop(&t.plan))
		return;
	t.job.as_loop = true;
	replace(&t, thread->space, entry);
}

/* Whether the plan has the parent's values up to the fork, and then takes the route's way. */
static bool forks_from(const struct translation *t, const struct limb *parent)
{
	const struct route *route = t->scan.order.route;
	const struct step *last_shared = &t->plan.steps[route->fork - 1];

	return t->plan.count >= route->fork && last_shared->next_pc == route->pcs[route->fork] &&
	       last_shared->values_end ==
		       run_values(writer_run_word(t->job.writer,
						  parent->first_path + route->fork - 1));
}

void blocks_grow(struct cache *cache, struct thread *thread, struct limb *parent,
		 const struct route *route)
{
	struct limb_exit *way = &parent->exits[route->fork - 1];
	struct entry *entry = parent->entry;
	uint32_t generation = entry->generation;
	struct translation t;

	/* With no instructions of its own, it is of use only to an indirect branch. */
	if (!prepare_hot(&t, cache, thread, entry, route) || !forks_from(&t, parent) ||
	    (t.plan.count == route->fork && !way->targets)) {
		if (entry->generation == generation)
			way->site = 0;
		return;
	}
	t.job.limb = limb_new(entry, &t.plan);
	t.job.limb->parent = parent;
	emit_limb(&t.job, way);
	way->targets++;
	way->heat = 0;
	cache_add_limb(cache, t.job.limb);
	add_extents(cache, t.job.limb, &t.scan.plan.block);
}
