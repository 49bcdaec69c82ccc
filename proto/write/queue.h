/* Compresses drafts on a few threads, and outputs them in the order in which they came. */
#pragma once

#include "proto/write/output.h"

#define LOCK_UNTIL_RETURN(mutex) \
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)

struct queue;

struct queue *queue_new(writer_sink *sink, void *context);
/* Drops what is still queued. */
void queue_free(struct queue *queue);

/* Takes ownership, and never blocks. */
void queue_push(struct queue *queue, struct draft *draft);
/* Blocks while much is queued: this is how a slow sink slows the trace. */
void queue_throttle(struct queue *queue);

/* Waits until all is out, and lends the output to the caller, who gives it back with any error. */
struct output *queue_borrow_output(struct queue *queue);
void queue_return_output(struct queue *queue, GError *error);

/* Takes ownership. Only the first failure is kept, and nothing is output after it. */
void queue_fail(struct queue *queue, GError *error);
/* These three never wait for the sink. */
const GError *queue_error(const struct queue *queue);
bool queue_dropped(const struct queue *queue);
uint64_t queue_bytes_out(const struct queue *queue);
