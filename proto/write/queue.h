/* Compresses drafts on a few threads, and outputs them in the order in which they came. */
#pragma once

#include "common/cleanup.h"
#include "proto/write/output.h"

#include <stdatomic.h>

struct queue {
	GMutex lock;
	GCond progress;
	GQueue jobs; /* in order */
	size_t queued_bytes;
	GThreadPool *compressors;
	unsigned max_compressors;

	/* Whoever sets output_busy may use the output without the lock. */
	bool output_busy;
	struct output output;

	/* Anyone may read these three, and so need not wait for the sink. */
	_Atomic(GError *) error;
	atomic_bool dropped;
	_Atomic uint64_t bytes_out;
};

void queue_init(struct queue *queue, writer_sink *sink, void *context);
/* Drops what is still queued. */
void queue_clear(struct queue *queue);

/* Takes ownership, and never blocks. */
void queue_push(struct queue *queue, struct draft *draft);
/* Blocks while much is queued: this is how a slow sink slows the trace. */
void queue_throttle(struct queue *queue);

/* Waits until all is out, and lends the output to the caller, who gives it back with any error. */
struct output *queue_borrow_output(struct queue *queue);
void queue_return_output(struct queue *queue, GError *error);

/* Takes ownership. Only the first failure is kept, and nothing is output after it. */
void queue_fail(struct queue *queue, GError *error);
