/* Reads the buffer that the kernel shares with the owner of a perf event. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for any record: its size has 16 bits. */
union record_buffer {
	struct perf_event_header header;
	uint64_t words[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

struct perf_ring {
	struct perf_event_mmap_page *page; /* NULL if it is not mapped; the data follows it */
	size_t size;			   /* of the data: a power of two, and whole pages */
	uint64_t tail;			   /* the position of the oldest record */
};

/* False with errno set. */
bool perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);
/* The locked memory that a ring of this size takes. */
size_t perf_ring_cost(size_t size);

/* The position after the newest record. */
uint64_t perf_ring_head(const struct perf_ring *ring);
/* The record at a position from tail to head. One that wraps around is copied to the buffer. */
const struct perf_event_header *perf_ring_record(const struct perf_ring *ring, uint64_t position,
						 union record_buffer *buffer);
/* Gives the oldest record's room back to the kernel. */
void perf_ring_advance(struct perf_ring *ring);
