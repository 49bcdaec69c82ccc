/* The layout is that of malloc/malloc.c and malloc/arena.c, and the same from glibc 2.17 on. */
#include "client/attach/census/glibc.h"

#include "client/symbols/image.h"

#define HEADER_BYTES 16
#define SMALLEST_CHUNK 32
#define PREVIOUS_IN_USE 1
#define IS_MAPPED 2
#define FLAGS 7
/* A thread's arena has heaps of this size and alignment. */
#define HEAP_BYTES (UINT64_C(64) << 20)

/* Before an arena's first chunk lie its own state, or a static program's thread-local data. */
#define FARTHEST_FIRST_CHUNK 16384
#define MOST_FALSE_STARTS 32
/* A chain that breaks off still counts if it is too long to be chance. */
#define CONVINCING_LINKS 16
#define CONVINCING_LINKS_FROM_START 3
/* In all, of other mappings that a chunk with its own may lie behind. */
#define MOST_SEARCHED_PAGES 8192
/* Beyond so many blocks, small ones are only checked where a pointer leads to them. */
#define MOST_SMALL_BLOCKS 65536
#define SMALL_BLOCK 512
#define MOST_BLOCKS (8 << 20)
#define LINKS_BETWEEN_CLOCKS 4096

struct header {
	uint64_t previous_size, size;
};

struct finder {
	struct remote *remote;
	struct chunks *chunks;
	const struct chunks *earlier;
	int64_t deadline;
	unsigned searched;
};

static bool read_header(struct remote *remote, uint64_t chunk, struct header *header)
{
	return remote_read(remote, chunk, header, sizeof(*header));
}

/* 0 unless it can be that of a chunk in an arena, with this much room. */
static uint64_t size_in_arena(struct header header, uint64_t room)
{
	uint64_t size = header.size & ~(uint64_t)FLAGS;

	return size >= SMALLEST_CHUNK && size % HEADER_BYTES == 0 && size <= room &&
			       !(header.size & IS_MAPPED)
		       ? size
		       : 0;
}

/* The first word of the next chunk belongs to this one while it is in use. */
static struct span block_of(uint64_t chunk, uint64_t size)
{
	return (struct span){chunk + HEADER_BYTES, chunk + size + sizeof(uint64_t)};
}

static void add_block(struct chunks *chunks, struct span block)
{
	size_t most = block.end - block.start < SMALL_BLOCK ? MOST_SMALL_BLOCKS : MOST_BLOCKS;

	if (chunks->blocks->len < most)
		g_array_append_val(chunks->blocks, block);
	else
		chunks->is_whole = false;
}

/* Returns whether it was a chain of chunks. The last one is free, and reaches the arena's end. */
static bool follow_chain(struct finder *finder, uint64_t chunk, uint64_t end, size_t convincing)
{
	struct chunks *chunks = finder->chunks;
	size_t before = chunks->blocks->len, links = 0;
	struct header header, next;

	if (!read_header(finder->remote, chunk, &header))
		return false;
	for (uint64_t size; (size = size_in_arena(header, end - chunk));
	     chunk += size, header = next) {
		/* A heap that was given up for another ends with two headers, as a fence. */
		if (end - chunk - size <= 2 * HEADER_BYTES && links)
			return true;
		if ((++links % LINKS_BETWEEN_CLOCKS == 0 &&
		     g_get_monotonic_time() > finder->deadline) ||
		    end - chunk - size < HEADER_BYTES ||
		    !read_header(finder->remote, chunk + size, &next))
			break;
		if (!(next.size & PREVIOUS_IN_USE) && next.previous_size != size)
			break;
		if (next.size & PREVIOUS_IN_USE && size_in_arena(next, end - chunk - size))
			add_block(chunks, block_of(chunk, size));
	}
	if (links >= convincing)
		chunks->is_whole = false;
	else
		g_array_set_size(chunks->blocks, before);
	return links >= convincing;
}

static bool find_chain(struct finder *finder, uint64_t start, uint64_t end)
{
	unsigned tries = 0;
	struct header header;

	for (uint64_t chunk = start;
	     chunk < MIN(end, start + FARTHEST_FIRST_CHUNK) && tries < MOST_FALSE_STARTS &&
	     read_header(finder->remote, chunk, &header);
	     chunk += HEADER_BYTES) {
		if (!(header.size & PREVIOUS_IN_USE) || !size_in_arena(header, end - chunk))
			continue;
		if (follow_chain(finder, chunk, end,
				 chunk == start ? CONVINCING_LINKS_FROM_START : CONVINCING_LINKS))
			return true;
		tries++;
	}
	finder->chunks->is_whole = false;
	return false;
}

/* How many bytes of the heap at this address are in use, or 0 if it is none. */
static uint64_t heap_size(struct remote *remote, uint64_t start, uint64_t end)
{
	struct {
		uint64_t arena, previous, size, accessible;
	} info;

	if (!remote_read(remote, start, &info, sizeof(info)) || !info.arena ||
	    info.arena % HEAP_BYTES > 2 * sizeof(info) || info.previous % HEAP_BYTES ||
	    (info.size | info.accessible) % REMOTE_PAGE || info.size > info.accessible ||
	    info.accessible > MIN(HEAP_BYTES, end - start))
		return 0;
	return info.size;
}

/* A chunk with its own mapping says how far it was moved up, to align it. 0 if there is none. */
static uint64_t mapped_end(struct remote *remote, uint64_t chunk, const struct heap_region *region)
{
	struct header header;

	if (chunk < region->start || !read_header(remote, chunk, &header) ||
	    (header.size & FLAGS) != IS_MAPPED || header.previous_size > chunk - region->start ||
	    header.size - IS_MAPPED > region->end - chunk || header.size < REMOTE_PAGE / 2)
		return 0;

	uint64_t end = chunk + header.size - IS_MAPPED;

	return ((chunk - header.previous_size) | end) % REMOTE_PAGE ? 0 : end;
}

/* memalign() leaves the first header as it was, and writes a second one. */
static uint64_t aligned_chunk(struct remote *remote, uint64_t first,
			      const struct heap_region *region)
{
	uint64_t end = mapped_end(remote, first, region);

	for (uint64_t alignment = 2 * HEADER_BYTES; alignment <= REMOTE_PAGE; alignment *= 2) {
		uint64_t chunk = first + alignment - HEADER_BYTES;

		if (chunk < end && mapped_end(remote, chunk, region) == end)
			return chunk;
	}
	/* One that would move by less than a chunk moves by a whole alignment more. */
	return mapped_end(remote, first + 3 * HEADER_BYTES, region) == end
		       ? first + 3 * HEADER_BYTES
		       : first;
}

static uint64_t next_candidate(struct finder *finder, uint64_t page)
{
	const GArray *known = finder->earlier ? finder->earlier->blocks : NULL;
	size_t below = known ? count_up_to(known, page + REMOTE_PAGE + HEADER_BYTES - 1) : 0;
	uint64_t next = (page + HEAP_BYTES) & -HEAP_BYTES;

	if (finder->remote->is_streaming && ++finder->searched < MOST_SEARCHED_PAGES)
		return page + REMOTE_PAGE;
	if (known && below < known->len)
		next = MIN(next, (g_array_index(known, struct span, below).start - HEADER_BYTES) &
					 -REMOTE_PAGE);
	return next;
}

/* The kernel merges neighbouring mappings, so a region may hold several of each kind. */
static void search_region(struct finder *finder, const struct heap_region *region)
{
	struct chunks *chunks = finder->chunks;
	struct remote *remote = finder->remote;

	for (uint64_t at = region->start, size; at < region->end && remote->trips_left;) {
		if (at % HEAP_BYTES == 0 && (size = heap_size(remote, at, region->end))) {
			find_chain(finder, at + HEADER_BYTES, at + size);
			g_array_append_val(chunks->arenas, ((struct span){at, at + HEAP_BYTES}));
			at += HEAP_BYTES;
		} else if ((size = mapped_end(remote, at, region))) {
			add_block(chunks,
				  (struct span){aligned_chunk(remote, at, region) + HEADER_BYTES,
						size});
			at = size;
		} else {
			at = next_candidate(finder, at);
		}
		if (g_get_monotonic_time() > finder->deadline)
			remote->trips_left = 0;
	}
}

struct chunks *chunks_find(struct remote *remote, const GArray *regions,
			   const struct chunks *earlier, int64_t deadline)
{
	struct chunks *chunks = g_new(struct chunks, 1);
	struct finder finder = {remote, chunks, earlier, .deadline = deadline};

	*chunks = (struct chunks){g_array_new(false, false, sizeof(struct span)),
				  g_array_new(false, false, sizeof(struct span)), true};
	FOR_EACH (const struct heap_region, region, regions) {
		if (region->is_break && find_chain(&finder, region->start, region->end))
			g_array_append_val(chunks->arenas,
					   ((struct span){region->start, region->end}));
		else if (!region->is_break && !region->is_stack)
			search_region(&finder, region);
	}
	chunks->is_whole &= remote->trips_left && remote->pages_left;
	return chunks;
}

void chunks_free(struct chunks *chunks)
{
	if (!chunks)
		return;
	g_array_unref(chunks->arenas);
	g_array_unref(chunks->blocks);
	g_free(chunks);
}

bool chunks_has_arena_at(const struct chunks *chunks, const struct heap_region *region,
			 uint64_t address)
{
	return span_holding(chunks->arenas, region->is_break ? region->start : address);
}

bool chunks_check(const struct chunks *chunks, struct remote *remote,
		  const struct heap_region *region, uint64_t start, uint64_t *end)
{
	uint64_t chunk = start - HEADER_BYTES, size;
	struct header header, next;

	if (start % HEADER_BYTES || chunk < region->start)
		return false;
	if (!chunks_has_arena_at(chunks, region, start))
		return (*end = mapped_end(remote, chunk, region));
	if (!read_header(remote, chunk, &header) ||
	    !(size = size_in_arena(header, region->end - chunk - HEADER_BYTES)) ||
	    !read_header(remote, chunk + size, &next))
		return false;
	*end = block_of(chunk, size).end;
	return next.size & PREVIOUS_IN_USE && size_in_arena(next, region->end - chunk - size);
}

void chunks_want(struct remote *remote, uint64_t start, bool is_second)
{
	uint64_t chunk = start - HEADER_BYTES;
	struct header header;

	if (!is_second)
		remote_want(remote, chunk, HEADER_BYTES);
	else if (read_header(remote, chunk, &header) && size_in_arena(header, UINT64_C(1) << 47))
		remote_want(remote, chunk + size_in_arena(header, UINT64_MAX), HEADER_BYTES);
}
