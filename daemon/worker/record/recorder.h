/* A thread's way into the trace. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"
#include "proto/writer.h"

struct recorder;

/* Stands between the engine and the stream, and decides which runs get through. */
struct stage {
	/* As stream_append() and stream_append_tail(), by way of the next stage. */
	bool (*append)(struct stage *stage, const uint64_t *words, size_t count);
	bool (*append_tail)(struct stage *stage, const uint64_t *run, unsigned skip);
	struct stage *next;
};

/* One caller at a time: the main thread while the target's thread is native, else its engine. */
struct recorder {
	struct stage last; /* first, so that it leads to the recorder */
	struct stage *first;
	struct writer *writer;
	struct stream *stream; /* from ON_START to ON_END */
	bool is_paused;	       /* what the thread does just now is not wanted */
	uint32_t cpu;
};

struct recorder *recorder_of(const struct thread *owner);
void recorder_open(struct thread *thread, struct stream *stream);
/* Puts it before those that are there. */
void recorder_add_stage(struct recorder *recorder, struct stage *stage);
/* The time is now. */
void recorder_stamp(struct recorder *recorder);

static inline bool recorder_append(struct recorder *recorder, const uint64_t *words, size_t count)
{
	return recorder->first->append(recorder->first, words, count);
}

/* Whether runs go straight to the stream, which can then take them in quicker ways. */
static inline bool recorder_has_no_stage(const struct recorder *recorder)
{
	return recorder->first == &recorder->last;
}

static inline bool recorder_is_recording(const struct recorder *recorder)
{
	return recorder->stream && !recorder->is_paused;
}

/* For what a thread does, as against what it has: such events are dropped while it is paused. */
#define RECORD_EVENT(recorder, kind, ...)                                    \
	do {                                                                 \
		if (recorder_is_recording(recorder))                         \
			STREAM_EVENT((recorder)->stream, kind, __VA_ARGS__); \
	} while (0)

/* These write the threads, signals and mappings; and the system calls. They come first. */
extern const struct observer lives_observer, syscalls_observer;
