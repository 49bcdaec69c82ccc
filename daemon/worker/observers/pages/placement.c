#include "daemon/worker/observers/pages/placement.h"

#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#define CHUNK_PAGES 512
#define CHUNK_BYTES (CHUNK_PAGES * PAGE_BYTES)
/* smaps walks all page tables, so it is read again only after this many times its cost. */
#define SMAPS_REST_FACTOR 20
/* A region this much larger than all resident memory is a sanitizer's shadow or the like. */
#define VAST_FACTOR 64
#define VAST_BYTES (UINT64_C(64) << 30)

struct placement {
	/* By the start of each piece that was scanned: a hash of its nodes, and in bit 0, huge. */
	GTree *digests;
	int64_t next_smaps_us;
};

/* In it, each aligned chunk that is wholly present is part of a page of this size. */
struct huge_range {
	uint64_t start, end, page_size;
};

struct scan {
	struct placement *placement;
	struct thread *thread;
	GArray *huge_ranges; /* read when first needed */
};

static void *as_pointer(uint64_t number)
{
	return (void *)(uintptr_t)number;
}

static int compare_addresses(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void placement_free(struct placement *placement)
{
	g_tree_unref(placement->digests);
	g_free(placement);
}

static DEFINE_PART(struct placement, placement_of, space,
		   PART_FROM(struct placement, .digests = g_tree_new(compare_addresses)),
		   placement_free);

void placement_forget(const struct space *space, uint64_t start, uint64_t end)
{
	GTree *digests = placement_of(space)->digests;
	GTreeNode *node;

	while ((node = g_tree_lower_bound(digests, as_pointer(start - start % CHUNK_BYTES))) &&
	       (uintptr_t)g_tree_node_key(node) < end)
		g_tree_remove(digests, g_tree_node_key(node));
}

void placement_allow_asking(const struct space *space)
{
	placement_of(space)->next_smaps_us = 0;
}

static bool read_bytes(const char *line, const char *label, uint64_t *bytes)
{
	if (!g_str_has_prefix(line, label))
		return false;
	*bytes = strtoull(line + strlen(label), NULL, 10) * 1024;
	return true;
}

/* Without privilege the kernel tells only how much of a mapping is huge, not which parts. */
static void read_huge_ranges(const struct thread *thread, GArray *ranges)
{
	g_auto(MapsFile) file = maps_file_open(procfs_open_descriptor(thread, "smaps", O_RDONLY));
	struct tracerd_mapping mapping = {0}, next;
	uint64_t page_size = 0, resident = 0, huge = 0;

	while (maps_file_next(&file, &next)) {
		read_bytes(file.line, "KernelPageSize:", &page_size);
		read_bytes(file.line, "Rss:", &resident);
		if (next.path)
			mapping = next;
		if (!read_bytes(file.line, "AnonHugePages:", &huge))
			continue;

		uint64_t chunks =
			mapping.end / CHUNK_BYTES - (mapping.start + CHUNK_BYTES - 1) / CHUNK_BYTES;

		if (huge && (resident - huge < CHUNK_BYTES || huge == chunks * CHUNK_BYTES))
			page_size = CHUNK_BYTES;
		if (page_size > PAGE_BYTES)
			g_array_append_vals(
				ranges, &(struct huge_range){mapping.start, mapping.end, page_size},
				1);
	}
}

/* 0 unless it is known to be huge. */
static uint64_t page_size_of_chunk(struct scan *scan, uint64_t address)
{
	if (!scan->huge_ranges) {
		int64_t started = g_get_monotonic_time();

		scan->huge_ranges = g_array_new(false, false, sizeof(struct huge_range));
		if (started >= scan->placement->next_smaps_us) {
			read_huge_ranges(scan->thread, scan->huge_ranges);
			scan->placement->next_smaps_us =
				started + (g_get_monotonic_time() - started) * SMAPS_REST_FACTOR;
		}
	}
	for (size_t i = 0; i < scan->huge_ranges->len; i++) {
		const struct huge_range *range =
			&g_array_index(scan->huge_ranges, struct huge_range, i);

		if (address >= range->start && address < range->end)
			return range->page_size;
	}
	return 0;
}

static size_t run_length(const int *nodes, size_t count)
{
	size_t length = 1;

	while (length < count && nodes[length] == nodes[0])
		length++;
	return length;
}

/* The piece lies within one chunk. */
static void scan_piece(struct scan *scan, uint64_t start, size_t count)
{
	struct recorder *recorder = recorder_of(scan->thread);
	uint64_t pages[CHUNK_PAGES], page_size = 0;
	int nodes[CHUNK_PAGES];

	for (size_t i = 0; i < count; i++)
		pages[i] = start + i * PAGE_BYTES;
	/* With no nodes to move to, it faults nothing in. A tracee's tid cannot be reused. */
	if (syscall(SYS_move_pages, scan->thread->tid, count, pages, NULL, nodes, 0) < 0)
		return;

	uintptr_t known = (uintptr_t)g_tree_lookup(scan->placement->digests, as_pointer(start));
	uintptr_t digest = XXH3_64bits(nodes, count * sizeof(*nodes)) << 1;
	size_t first_run = run_length(nodes, count);

	if (known == (digest | 1) || (!known && first_run == count && nodes[0] < 0))
		return;
	if (first_run == CHUNK_PAGES && nodes[0] >= 0)
		page_size = page_size_of_chunk(scan, start);
	if (known == digest && !page_size)
		return;
	g_tree_insert(scan->placement->digests, as_pointer(start),
		      as_pointer(digest | (page_size != 0)));

	/* After the query, so that every touch that it reflects comes earlier in the trace. */
	recorder_stamp(recorder);
	for (size_t i = 0, length; i < count; i += length) {
		length = run_length(nodes + i, count - i);
		if (nodes[i] >= 0)
			STREAM_EVENT(recorder->stream, TRACERD_PLACEMENT, pages[i],
				     length * PAGE_BYTES, nodes[i], page_size);
	}
}

static bool is_worth_scanning(const struct thread *thread, const struct region *region)
{
	uint64_t size = region->mapping.end - region->mapping.start;

	if (region->ours ||
	    !(region->mapping.flags & (TRACERD_MAPPING_READ | TRACERD_MAPPING_WRITE)))
		return false;
	if (size < VAST_BYTES)
		return true;

	g_autofree char *statm = procfs_read_text(thread, "statm");
	const char *resident = strchr(statm, ' ');

	return resident && size / VAST_FACTOR < strtoull(resident, NULL, 10) * PAGE_BYTES;
}

static uint64_t scan_regions(struct scan *scan, uint64_t at, uint64_t end, int64_t deadline_us)
{
	const struct region *region;

	while (at < end && (region = maps_next(&scan->thread->space->maps, at))) {
		uint64_t stop = MIN(end, region->mapping.end);

		at = is_worth_scanning(scan->thread, region) ? MAX(at, region->mapping.start)
							     : stop;
		for (uint64_t next; at < stop; at = next) {
			if (g_get_monotonic_time() >= deadline_us)
				return at;
			next = MIN(stop, at - at % CHUNK_BYTES + CHUNK_BYTES);
			scan_piece(scan, at, (next - at) / PAGE_BYTES);
		}
	}
	return end;
}

uint64_t placement_scan(struct thread *thread, uint64_t start, uint64_t end, int64_t budget_us)
{
	struct scan scan = {placement_of(thread->space), thread, NULL};
	uint64_t reached =
		scan_regions(&scan, start - start % PAGE_BYTES, page_up(MIN(end, USER_ADDRESS_END)),
			     g_get_monotonic_time() + budget_us);

	g_clear_pointer(&scan.huge_ranges, g_array_unref);
	return MIN(reached, end);
}
