#include "client/attach/census/census.h"

#include "client/attach/census/roots.h"
#include "common/x86/registers.h"

#define RUNNING_US (5 * G_USEC_PER_SEC)
/* While the job is held: for the chunks, and then for the pointers and for blocks with no name. */
#define CHUNK_PAGES 768
#define CHUNK_TRIPS 96
#define POINTER_PAGES 768
#define POINTER_TRIPS 160
#define UNNAMED_PAGES 256
#define UNNAMED_TRIPS 4
#define LARGEST_OPEN_CALLS (UINT64_C(1) << 20)
/* A loop's temporary arrays are seldom in the same place in all of these. */
#define LOOKS 6
#define PAUSE_BETWEEN_LOOKS_US 7000

struct census {
	struct symbolizer *symbolizer;
	struct remote link; /* only its reader is set */
	bool sees_frees;

	struct module_set *modules;
	GArray *statics;
	struct chunks *chunks;
	bool is_small; /* the chunks can be walked again while the job is held */
	GArray *lasting;
};

static void census_forget(struct census *census)
{
	g_clear_pointer(&census->modules, module_set_free);
	g_clear_pointer(&census->statics, g_array_unref);
	g_clear_pointer(&census->chunks, chunks_free);
	g_clear_pointer(&census->lasting, g_array_unref);
}

struct census *census_new(struct symbolizer *symbolizer, bool sees_frees, remote_reader *read,
			  void *context)
{
	struct census *census = SCOPE_NEW(struct census, 1);

	*census = (struct census){symbolizer, {read, .context = context}, .sees_frees = sees_frees};
	return OWNED(census, census_forget);
}

static struct chunks *look_while_running(struct census *census, pid_t tid, int64_t patience_us)
{
	g_autoptr(GArray) regions = heap_regions_read(tid, census->modules);
	struct remote remote = {census->link.read, census->link.context, SIZE_MAX, SIZE_MAX,
				.is_streaming = true};

	remote_init(&remote);

	struct chunks *chunks = chunks_find(&remote, regions, NULL,
					    g_get_monotonic_time() + (patience_us ?: RUNNING_US));

	remote_clear(&remote);
	return chunks;
}

static bool has_few_pages(const struct chunks *chunks)
{
	uint64_t last = 0, pages = 0;

	FOR_EACH (const struct span, block, chunks->blocks) {
		pages += (block->start / REMOTE_PAGE != last) +
			 (block->end / REMOTE_PAGE != block->start / REMOTE_PAGE);
		last = block->end / REMOTE_PAGE;
	}
	return pages <= CHUNK_PAGES / 2 && chunks->blocks->len < UINT16_MAX;
}

static void keep_lasting(GArray *lasting, const GArray *now)
{
	size_t kept = 0;

	FOR_EACH (const struct span, block, lasting) {
		const struct span *same = span_holding(now, block->start);

		if (same && same->start == block->start && same->end == block->end)
			g_array_index(lasting, struct span, kept++) = *block;
	}
	g_array_set_size(lasting, kept);
}

void census_prepare(struct census *census, pid_t tid, bool can_read, int64_t patience_us)
{
	census_forget(census);
	census->modules = symbolizer_scan(census->symbolizer, tid);
	census->statics = static_roots_find(census->modules);
	census->is_small = !can_read;
	if (!can_read)
		return;
	census->chunks = look_while_running(census, tid, patience_us);
	census->is_small = has_few_pages(census->chunks);
	if (census->sees_frees || !census->is_small || !census->chunks->is_whole)
		return;
	census->lasting = g_array_copy(census->chunks->blocks);
	for (unsigned look = 1; look < LOOKS; look++) {
		g_usleep(PAUSE_BETWEEN_LOOKS_US);

		g_autoptr(Chunks) now = look_while_running(census, tid, patience_us);

		if (now->is_whole)
			keep_lasting(census->lasting, now->blocks);
	}
}

/* Returns whether the census now has the chunks as they are. */
static bool look_while_held(struct census *census, struct remote *remote, const GArray *regions)
{
	for (size_t i = 0; census->chunks && i < census->chunks->blocks->len; i++) {
		const struct span *block = &g_array_index(census->chunks->blocks, struct span, i);

		chunks_want(remote, block->start, false);
		remote_want(remote, block->end - 1, 1);
	}
	FOR_EACH (const struct heap_region, region, regions)
		if (!region->is_stack)
			remote_want(remote, region->start, 1);

	g_autoptr(Chunks) now = chunks_find(remote, regions, census->chunks, INT64_MAX);
	bool is_whole = now->is_whole;

	if (is_whole || !census->chunks) {
		chunks_free(census->chunks);
		census->chunks = g_steal_pointer(&now);
	}
	return is_whole;
}

/* A library that has come since has no roots, but one that has gone would have false ones. */
static bool has_all_modules(const struct module_set *now, const struct module_set *before)
{
	for (size_t i = 0; before && i < module_set_count(before); i++)
		if (module_set_find(now, module_start(module_set_at(before, i))) !=
		    module_set_at(before, i))
			return false;
	return before;
}

static bool has_dwarf(const struct module_set *modules)
{
	for (size_t i = 0; i < module_set_count(modules); i++)
		if (module_is_prepared(module_set_at(modules, i)))
			return true;
	return false;
}

static void mark_stacks(const GArray *regions, const struct user_regs_struct *threads, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct heap_region *region = span_holding(regions, SP_OF(threads[i]));

		/* A thread's stack has a guard below it, and is merged only with what lies above.
		 */
		if (region && !region->is_break)
			region->is_stack = region->end - SP_OF(threads[i]) < LARGEST_OPEN_CALLS;
	}
}

struct pieces census_take(struct census *census, pid_t tid, const struct user_regs_struct *threads,
			  size_t count)
{
	g_autoptr(ModuleSet) modules = symbolizer_scan(census->symbolizer, tid);
	g_autoptr(GArray) regions = heap_regions_read(tid, modules);
	struct remote remote = {census->link.read, census->link.context, CHUNK_PAGES,
				.trips_left = CHUNK_TRIPS};
	struct walk walk = {&remote, modules, .regions = regions};

	if (!has_all_modules(modules, census->modules)) {
		census_forget(census);
		census->statics = g_array_new(false, false, sizeof(struct static_root));
		census->is_small = true;
	}
	remote_init(&remote);
	mark_stacks(regions, threads, count);
	walk.are_chunks_current = census->is_small && look_while_held(census, &remote, regions);
	walk.chunks = census->chunks;
	walk.lasting = census->lasting;
	walk_init(&walk);
	remote_allow(&remote, POINTER_PAGES, POINTER_TRIPS);
	if (has_dwarf(modules))
		roots_add(&walk, census->statics, threads, count);
	walk_run(&walk);
	remote_allow(&remote, UNNAMED_PAGES, UNNAMED_TRIPS);

	struct pieces pieces = pieces_of_walk(&walk);

	walk_clear(&walk);
	remote_clear(&remote);
	return pieces;
}
