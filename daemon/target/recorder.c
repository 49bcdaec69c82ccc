#include "daemon/target/recorder.h"

#include "daemon/engines/engine.h"

/* Words are copied out of the target's reach in pieces of this many before they are parsed. */
#define PIECE_WORDS 2048

void recorder_open(struct recorder *recorder, struct writer *writer, struct windows *windows,
		   struct stream *stream)
{
	*recorder = (struct recorder){
		.writer = writer,
		.stream = stream,
		.windows = windows,
		.window = windows->in_use ? NO_WINDOW : 0,
		.cpu = UINT32_MAX,
	};
}

static void switch_window(struct recorder *recorder, uint64_t window)
{
	struct windows *windows = recorder->windows;

	if (recorder->window == window || !windows->in_use)
		return;
	RECORD_EVENT(recorder, TRACERD_WINDOW_END, recorder->window_id);
	recorder->window = window;
	/* Each stay in the function is a window of its own. */
	if (window != NO_WINDOW)
		recorder->window_id = windows->by_function ? windows->stays++ : window;
	RECORD_EVENT(recorder, TRACERD_WINDOW_START, recorder->window_id);
}

static bool is_outside_function(const struct recorder *recorder)
{
	return recorder->windows->by_function && !recorder->function_depth;
}

void recorder_leave_function(struct recorder *recorder)
{
	recorder->function_depth = 0;
	switch_window(recorder, NO_WINDOW);
}

void recorder_close(struct recorder *recorder, enum tracerd_thread_end how, int status)
{
	switch_window(recorder, NO_WINDOW);
	STREAM_EVENT(recorder->stream, TRACERD_THREAD_END, how, (unsigned)status);
	g_clear_pointer(&recorder->stream, stream_close);
	g_clear_pointer(&recorder->filter, filter_free);
	calls_clear(&recorder->calls);
	allocator_calls_clear(&recorder->allocator);
}

void recorder_stamp(struct recorder *recorder)
{
	if (recorder->stream)
		stream_stamp(recorder->stream, ticks_now(), recorder->cpu);
}

void recorder_skip(struct recorder *recorder, uint64_t instructions)
{
	struct windows *windows = recorder->windows;

	if (!instructions)
		return;
	switch_window(recorder, NO_WINDOW);
	g_mutex_lock(&windows->lock);
	/* A thread that learns late of a window's start must not use up the window. */
	struct stretch stretch = windows_stretch_locked(windows);
	if (stretch.window == NO_WINDOW)
		windows->position += MIN(instructions, stretch.length);
	g_mutex_unlock(&windows->lock);
}

/* The word of the run that has only this many of another run's instructions. */
static uint64_t first_part(const struct recorder *recorder, uint64_t word, unsigned instructions)
{
	unsigned dropped = writer_run_length(recorder->writer, word) - instructions;

	return writer_run_word(recorder->writer, run_path(word) - dropped);
}

/* Whole runs that lie in one stretch, or a part of a single run that crosses an edge. */
struct claim {
	uint64_t window;
	size_t words;
	unsigned cut_at; /* the instructions of the single run that are done after this; or 0 */
};

/* Advances the global position. skip: the instructions of the first run that are already done. */
static struct claim claim_runs(struct recorder *recorder, const uint64_t *words, size_t count,
			       unsigned skip)
{
	struct windows *windows = recorder->windows;
	struct stretch stretch = windows_stretch_locked(windows);
	struct claim claim = {.window = is_outside_function(recorder) ? NO_WINDOW : stretch.window};
	bool counts_records = windows->max_records && claim.window != NO_WINDOW;
	uint64_t instructions = 0;

	while (claim.words < count) {
		uint64_t word = words[claim.words];
		int length = writer_run_length(recorder->writer, word);

		if (length < 0 || claim.words + run_values(word) >= count)
			break;
		if (instructions + length - skip > stretch.length) {
			if (!claim.words) {
				instructions = stretch.length;
				claim.cut_at = skip + instructions;
			}
			break;
		}
		instructions += length - skip;
		claim.words += 1 + run_values(word);
		if (counts_records) {
			windows->records += writer_run_records(recorder->writer, word);
			if (skip)
				windows->records -= writer_run_records(
					recorder->writer, first_part(recorder, word, skip));
			if (windows->records >= windows->max_records)
				break;
		}
		if (skip)
			break;
	}
	windows->position += instructions;
	return claim;
}

static bool append_part(struct recorder *recorder, const uint64_t *run, unsigned from, unsigned to)
{
	uint64_t part[1 + BLOCK_MAX_VALUES];

	memcpy(part, run, (1 + run_values(run[0])) * sizeof(*run));
	part[0] = first_part(recorder, run[0], to);
	return filter_append_tail(recorder->filter, recorder->stream, part, from);
}

/* Returns the words that it took, which leave out a last run that is not all there. */
static size_t append_piece(struct recorder *recorder, const uint64_t *words, size_t count)
{
	size_t done = 0;
	unsigned skip = 0;

	while (done < count) {
		g_mutex_lock(&recorder->windows->lock);
		struct claim claim = claim_runs(recorder, words + done, count - done, skip);
		g_mutex_unlock(&recorder->windows->lock);

		if (!claim.words && !claim.cut_at)
			break;
		switch_window(recorder, claim.window);
		if (claim.window == NO_WINDOW) {
			/* Keeps the thread's time current for the window that opens next. */
			if (words[done] == RUN_STAMP)
				stream_append(recorder->stream, words + done, STAMP_WORDS);
		} else if (claim.cut_at) {
			append_part(recorder, words + done, skip, claim.cut_at);
		} else if (skip) {
			filter_append_tail(recorder->filter, recorder->stream, words + done, skip);
		} else {
			filter_append(recorder->filter, recorder->stream, words + done,
				      claim.words);
		}
		skip = claim.cut_at;
		done += claim.words;
	}
	return done;
}

bool recorder_append(struct recorder *recorder, const uint64_t *words, size_t count)
{
	if (!recorder->windows->in_use)
		return filter_append(recorder->filter, recorder->stream, words, count);

	while (count) {
		uint64_t piece[PIECE_WORDS];
		size_t size = MIN(count, PIECE_WORDS);

		memcpy(piece, words, size * sizeof(*words));
		size_t taken = append_piece(recorder, piece, size);
		if (!taken)
			return false;
		words += taken;
		count -= taken;
	}
	return true;
}
