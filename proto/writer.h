/*
 * Turns runs and events into the chunks of a trace. Any thread may call these, but a stream takes
 * one caller at a time. The first failure sticks: later calls do nothing, and writer_failed() and
 * writer_finish() report it.
 */
#pragma once

#include "proto/block.h"

#include <glib.h>
#include <jansson.h>

struct writer;
struct stream;

/*
 * Takes the file's preamble or one whole chunk, on a caller's thread or on one of the writer's own.
 * Calls never overlap; blocking slows the trace.
 */
typedef bool writer_sink(void *context, const void *bytes, size_t size, GError **error);

/* Times are in ticks of one clock that all CPUs share. */
struct writer_clock {
	uint64_t ticks_per_second;
	uint64_t start_ticks;
	uint64_t start_unix_ns;
};

struct writer_totals {
	uint64_t instructions, lost, threads, bytes;
};

struct writer *writer_new(writer_sink *sink, void *context);
/* Comes before all else. header holds the members that tracerd-trace(5) lists, but for the clock.
 */
void writer_start(struct writer *writer, const json_t *header, const struct writer_clock *clock);
/* Writes all that is buffered, then the footer: the totals and these members. Close streams first.
 */
bool writer_finish(struct writer *writer, const json_t *footer, GError **error);
void writer_free(struct writer *writer);

bool writer_failed(const struct writer *writer);
struct writer_totals writer_totals(const struct writer *writer);
/*
 * Asks the sink to be given no more than this. Past it the trace is still whole, but ends early:
 * later records are dropped, and the writer ends each thread as detached.
 */
void writer_limit_size(struct writer *writer, uint64_t bytes);
bool writer_is_full(const struct writer *writer);

/* Ignores mapping->id and returns the one that it assigns. */
uint32_t writer_define_mapping(struct writer *writer, const struct tracerd_mapping *mapping);
/*
 * Returns the path of the first instruction; that of instruction i is i more. The block reaches
 * the file only once a stream uses it.
 */
uint64_t writer_define_block(struct writer *writer, const struct block *block);
/* The instructions in a run: 0 for a stamp, -1 if no such run word is defined. */
int writer_run_length(const struct writer *writer, uint64_t word);
/* The instructions of a valid run that is no stamp, as a block. It takes a lock, and is slow. */
void writer_run_block(struct writer *writer, uint64_t word, struct block *block);
/* The run word of a defined path. */
uint64_t writer_run_word(const struct writer *writer, uint64_t path);
/* The instructions and operands in a valid run: its records, if each operand makes one. */
unsigned writer_run_records(const struct writer *writer, uint64_t word);
void writer_note(struct writer *writer, uint32_t type, uint64_t id, const void *bytes, size_t size);

/*
 * Promises that all runs and events from before this time have been appended, and writes them out
 * with a watermark, so that a reader on a pipe can merge up to here.
 */
void writer_watermark(struct writer *writer, uint64_t ticks);
/* Waits until the sink has been given every chunk that is complete. */
void writer_await_sink(struct writer *writer);

/* space: any number that is equal for threads, and only those, that share an address space. */
struct stream *stream_open(struct writer *writer, uint32_t pid, uint32_t tid, uint32_t space,
			   uint64_t ticks);
/*
 * The same in two steps, for a thread that must get its number before it can have a stream. A
 * number may stay unused.
 */
uint32_t writer_number_thread(struct writer *writer, uint32_t pid, uint32_t tid, uint32_t space);
struct stream *stream_open_numbered(struct writer *writer, uint32_t thread, uint32_t tid,
				    uint64_t ticks);
void stream_close(struct stream *stream);

/*
 * Appends whole runs, up to the first word that begins none, and returns how many words that is.
 * They may lie in memory that a hostile target is changing: each is read once and checked. A time
 * that goes backwards is raised to the last one.
 */
size_t stream_take(struct stream *stream, const uint64_t *words, size_t count);

/* The same. Returns whether they all were valid runs. */
static inline bool stream_append(struct stream *stream, const uint64_t *words, size_t count)
{
	return stream_take(stream, words, count) == count;
}

/*
 * Appends the last run again this many times, in one step, with its values growing by the strides.
 * `run` is that last one. Does nothing and returns false unless they would all be predicted, as
 * they are once a few have been appended.
 */
bool stream_repeat(struct stream *stream, const uint64_t *run, const uint64_t *strides,
		   uint32_t times);
/* Appends one run without its first `skip` instructions, for a window that opens inside it. */
bool stream_append_tail(struct stream *stream, const uint64_t *run, unsigned skip);
/* cpu may be UINT32_MAX, for unknown. */
void stream_stamp(struct stream *stream, uint64_t ticks, uint32_t cpu);
/* The same, on the CPU of the last stamp. */
void stream_advance(struct stream *stream, uint64_t ticks);
void stream_event(struct stream *stream, enum tracerd_kind kind, const uint64_t *fields,
		  size_t field_count, const void *data, size_t data_size);

/* An event with no data, of a kind that is no loss and starts no window. Unused fields are 0. */
struct timed_event {
	uint64_t ticks; /* as for stream_advance() */
	enum tracerd_kind kind;
	uint64_t fields[5];
};

/* Several cost little more than one. */
void stream_events(struct stream *stream, const struct timed_event *events, size_t count);

#define STREAM_EVENT(stream, kind, ...)                             \
	stream_event(stream, kind, (const uint64_t[]){__VA_ARGS__}, \
		     sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), NULL, 0)
