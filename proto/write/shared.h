/*
 * What the writer and its streams share. Locks nest in this order: the writer's, a stream's, the
 * dictionary's, the queue's.
 *
 * Time is divided into rounds, at whose end all open chunks are written. That bounds the memory of
 * the writer and of a merging reader however many threads there are. Near a size limit rounds
 * shrink, so that all threads end at about the same time, and little room stays unused.
 */
#pragma once

#include "proto/write/dictionary.h"

struct writer {
	struct queue queue;
	struct dictionary dictionary;
	uint64_t start_ticks;
	uint64_t tick_ns; /* with 32 bits of fraction */

	GMutex lock;
	GQueue streams;
	uint64_t limit;

	/* Bytes of records so far, before compression. With the definitions', they end a round. */
	_Atomic uint64_t record_bytes, round_end, round_size;
	_Atomic uint64_t watermark, window;
	atomic_uint open_chunks;
	_Atomic uint64_t instructions, lost, threads;
};

/* Nanoseconds from the start of the trace. */
static inline uint64_t writer_time(const struct writer *writer, uint64_t ticks)
{
	if (ticks < writer->start_ticks)
		return 0;

	unsigned __int128 time = (unsigned __int128)(ticks - writer->start_ticks) * writer->tick_ns;

	return MIN(time >> 32, INT64_MAX);
}

/* Ends the round if it is over. The caller holds no lock. */
void writer_pace(struct writer *writer);
/* Queues the stream's open chunk, if it has one. */
void stream_flush(struct stream *stream);
