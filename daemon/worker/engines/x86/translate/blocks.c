#include "daemon/worker/engines/x86/translate/blocks.h"

#include "daemon/worker/engines/x86/translate/emit/block.h"
#include "daemon/worker/engines/x86/translate/emit/prologue.h"
#include "daemon/worker/engines/x86/translate/emit/sequence.h"
#include "daemon/worker/engines/x86/translate/sequences.h"
#include "daemon/worker/observers/modules.h"
#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>

/* A miss that stops the thread costs as much as translating several blocks. */
#define EAGER_BLOCKS 8

/* A live address space, as the scanner sees it. */
struct live_source {
	struct source source; /* first */
	struct cache *cache;
	struct thread *thread; /* which may be running, and only stands for its address space */
};

static bool is_private_part_of(const struct region *part, const struct region *region)
{
	return part && part->mapping.inode == region->mapping.inode &&
	       !(part->mapping.flags & TRACERD_MAPPING_SHARED);
}

/*
 * A private view of a file shows later writes to the file. An ELF object, which is not expected to
 * be written, is told from a JIT's file by having its other segments beside it.
 */
static bool is_volatile(const struct space *space, const struct region *region)
{
	const struct maps *maps = &space->maps;
	const struct tracerd_mapping *mapping = &region->mapping;

	return mapping->flags & (TRACERD_MAPPING_WRITE | TRACERD_MAPPING_SHARED) ||
	       region->engine_flags & REGION_PATCHED || space_shares_file(space, mapping->inode) ||
	       (mapping->inode && !is_private_part_of(maps_next(maps, mapping->end), region) &&
		!is_private_part_of(maps_find(maps, mapping->start - 1), region));
}

static const struct live_source *live(const struct source *source)
{
	return (const struct live_source *)source;
}

static bool find(const struct source *source, uint64_t pc, struct code_range *range)
{
	const struct space *space = live(source)->thread->space;
	struct region *region = maps_find_executable(&space->maps, pc);

	if (!region)
		return false;
	region->has_code = true;
	*range = (struct code_range){
		.start = region->mapping.start,
		.end = region->mapping.end,
		.mapping = region->mapping.id,
		.is_volatile = is_volatile(space, region),
		.is_readable =
			region->mapping.flags & (TRACERD_MAPPING_READ | TRACERD_MAPPING_WRITE) &&
			!(region->engine_flags & REGION_UNREADABLE),
	};
	return true;
}

static size_t read_code(const struct source *source, const struct code_range *range,
			uint64_t address, uint8_t *out, size_t size)
{
	const struct space *space = live(source)->thread->space;

	return range->is_volatile ? space_read(space, address, out, size)
				  : native_code_read(&live(source)->cache->native_code, space,
						     address, out, size);
}

static bool is_boundary(const struct source *source, uint64_t pc)
{
	const struct space *space = live(source)->thread->space;

	return sequences_starting_at(live(source)->cache, pc) ||
	       space_is_function_entry(space, pc) || space_hook_at(space, pc).exists;
}

static void notice(const struct source *source, const struct x86_instruction *instruction)
{
	sequences_notice(live(source)->cache, live(source)->thread, instruction);
}

static bool must_inspect(const struct source *source, const struct x86_instruction *instruction)
{
	return sequences_must_inspect(live(source)->cache, live(source)->thread->space,
				      instruction);
}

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

static void keep_pcs(const struct block *block, struct entry *entry)
{
	entry->count = block->count;
	entry->pcs = g_new(uint32_t, block->count);
	for (unsigned i = 0; i < block->count; i++)
		entry->pcs[i] = block->instructions[i].pc - entry->low;
}

/* Returns false if there is no plan, and so are no successors. */
static bool translate(struct cache *cache, struct thread *thread, struct entry *entry,
		      const struct route *route, bool with_landing, struct plan *plan)
{
	const struct job *job = thread->tracer->job;
	const struct rseq_section *section = sequences_starting_at(cache, entry->pc);
	const struct live_source live = {
		{find, read_code, is_boundary, notice, must_inspect}, cache, thread};
	const struct block_order order = {
		.pc = entry->pc,
		.flavour = entry->flavour,
		.route = route,
		.marks_branches = request_follows_calls(job->request),
		.hooks_returns = job->request->allocations,
		.calls_only = !request_is_exact(job->request),
		.is_function_entry = space_is_function_entry(thread->space, entry->pc),
		.hook = space_hook_at(thread->space, entry->pc),
	};
	struct scan scan;

	if (section) {
		emit_sequence(cache, job->writer, entry, &live.source, &order, section);
		return false;
	}
	scan_block(&scan, &live.source, &order);
	if (scan.kind == ENTRY_MISSING)
		return false;
	entry->kind = scan.kind;
	entry->check = scan.check;
	entry->obstacle = scan.obstacle;
	entry->low = scan.low;
	entry->high = scan.high;
	entry->is_hot = route;
	plan_block(plan, &scan);
	if (scan.is_volatile)
		keep_copy(&scan.plan.block, thread->space, entry);
	else if (entry->kind == ENTRY_LINKED && plan->logs_runs)
		keep_pcs(&scan.plan.block, entry);
	with_landing &= entry->kind == ENTRY_LINKED;

	bool has_code = entry->kind != ENTRY_RARE && entry->kind != ENTRY_UNHOSTED;

	if (has_code)
		emit_block(cache, job->writer, entry, plan, with_landing);
	cache_publish(cache, entry);
	if (with_landing)
		cache_publish_landing(cache, entry);
	return has_code;
}

static bool is_missing(const struct entry *entry, bool with_landing)
{
	return entry->kind == ENTRY_MISSING || (with_landing && !entry->landing);
}

void blocks_translate(struct cache *cache, struct thread *thread, struct entry *entry,
		      bool with_landing, bool eagerly)
{
	struct successor queue[1 + EAGER_BLOCKS] = {{entry->pc, with_landing}};
	unsigned count = 1, limit = eagerly ? G_N_ELEMENTS(queue) : 1;
	struct plan plan;

	for (unsigned i = 0; i < count && !cache_is_full(cache); i++) {
		entry = cache_entry(cache, entry->flavour, queue[i].pc);
		if (entry->kind != ENTRY_MISSING ||
		    !translate(cache, thread, entry, NULL, queue[i].with_landing, &plan))
			plan.successor_count = 0;
		if (queue[i].with_landing && entry->kind == ENTRY_LINKED && !entry->landing)
			emit_late_landing(cache, entry);
		for (const struct successor *next = plan.successors;
		     next < plan.successors + plan.successor_count && count < limit; next++)
			if (is_missing(cache_entry(cache, entry->flavour, next->pc),
				       next->with_landing))
				queue[count++] = *next;
	}
}

void blocks_retranslate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct route *route)
{
	bool with_landing = entry->landing;
	struct plan plan;

	cache_forget_entry(cache, entry);
	translate(cache, thread, entry, route, with_landing, &plan);
}
