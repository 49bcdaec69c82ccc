#include "daemon/worker/engines/x86/translate/live_source.h"

#include "daemon/worker/engines/x86/translate/sequences.h"
#include "daemon/worker/observers/modules.h"
#include "daemon/worker/ptrace/state/mappings.h"

static bool is_private_part_of(const struct region *part, const struct region *region)
{
	return part && part->mapping.inode == region->mapping.inode &&
	       !(part->mapping.flags & TRACERD_MAPPING_SHARED);
}

/*
 * A private view of a file shows later writes to the file. An ELF object, which is not expected to
 * be written, is told from a JIT's file by having its other segments beside it. After a
 * rest, a thread that could not be stopped yet may change a JIT's protections unseen.
 */
static bool is_volatile(const struct space *space, const struct region *region)
{
	const struct maps *maps = &space->maps;
	const struct tracerd_mapping *mapping = &region->mapping;

	return mapping->flags & (TRACERD_MAPPING_WRITE | TRACERD_MAPPING_SHARED) ||
	       region->engine_flags & REGION_PATCHED || space_shares_file(space, mapping->inode) ||
	       (!mapping->inode && !*mapping->path && space->driver->takes_rests) ||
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
	       space_is_function_entry(space, pc) || space_hook_at(space, pc).kind;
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

struct live_source live_source(struct cache *cache, struct thread *thread)
{
	return (struct live_source){
		{find, read_code, is_boundary, notice, must_inspect}, cache, thread};
}
