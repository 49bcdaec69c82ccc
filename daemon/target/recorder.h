/* A thread's way into the trace: passes on the runs and events that fall inside a window. */
#pragma once

#include "daemon/target/allocations.h"
#include "daemon/target/calls.h"
#include "daemon/target/filter.h"
#include "daemon/target/windows.h"
#include "proto/writer.h"

/* One caller at a time: the main thread while the target's thread is native, else its engine. */
struct recorder {
	struct writer *writer;
	struct stream *stream;
	struct windows *windows;
	struct filter *filter; /* or NULL; closing frees it */
	uint64_t window;       /* the one that this thread has open, or NO_WINDOW */
	uint64_t window_id;
	uint32_t cpu;

	struct calls calls;
	unsigned function_depth; /* of the outermost frame of --function, or 0 */
	struct allocator_calls allocator;
};

void recorder_open(struct recorder *recorder, struct writer *writer, struct windows *windows,
		   struct stream *stream);
void recorder_close(struct recorder *recorder, enum tracerd_thread_end how, int status);

/* As stream_append(). */
bool recorder_append(struct recorder *recorder, const uint64_t *words, size_t count);
/* Instructions that ran and were only counted. */
void recorder_skip(struct recorder *recorder, uint64_t instructions);
void recorder_leave_function(struct recorder *recorder);
/* The time is now. */
void recorder_stamp(struct recorder *recorder);

static inline bool recorder_is_recording(const struct recorder *recorder)
{
	return recorder->stream && recorder->window != NO_WINDOW;
}

/* For what a thread does, as against what it has: such events are kept only inside a window. */
#define RECORD_EVENT(recorder, kind, ...)                                    \
	do {                                                                 \
		if (recorder_is_recording(recorder))                         \
			STREAM_EVENT((recorder)->stream, kind, __VA_ARGS__); \
	} while (0)
