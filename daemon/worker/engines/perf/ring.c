#include "daemon/worker/engines/perf/ring.h"

#include "daemon/worker/ptrace/state/maps.h"

#include <string.h>
#include <sys/mman.h>

size_t perf_ring_cost(size_t size)
{
	return PAGE_BYTES + size;
}

bool perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	/* Mapped writable, the kernel drops new records, and counts them, when it is full. */
	void *page = mmap(NULL, perf_ring_cost(size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return false;
	*ring = (struct perf_ring){.page = page, .size = size};
	return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, perf_ring_cost(ring->size));
	*ring = (struct perf_ring){0};
}

uint64_t perf_ring_head(const struct perf_ring *ring)
{
	return ring->page ? __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) : 0;
}

static const uint8_t *data_of(const struct perf_ring *ring)
{
	return (const uint8_t *)ring->page + PAGE_BYTES;
}

/* Records are multiples of 8 bytes, so a header never wraps. */
static const struct perf_event_header *header_at(const struct perf_ring *ring, uint64_t position)
{
	return (const void *)(data_of(ring) + (position & (ring->size - 1)));
}

const struct perf_event_header *perf_ring_record(const struct perf_ring *ring, uint64_t position,
						 union record_buffer *buffer)
{
	const struct perf_event_header *record = header_at(ring, position);
	size_t until_end = ring->size - (position & (ring->size - 1));

	if (record->size <= until_end)
		return record;
	memcpy(buffer, record, until_end);
	memcpy((uint8_t *)buffer + until_end, data_of(ring), record->size - until_end);
	return &buffer->header;
}

void perf_ring_advance(struct perf_ring *ring)
{
	ring->tail += header_at(ring, ring->tail)->size;
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
