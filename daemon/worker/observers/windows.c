#include "daemon/worker/observers/windows.h"

#include "common/cleanup.h"
#include "daemon/worker/observers/observers.h"

#include <string.h>

/* Words are copied out of the target's reach in pieces of this many before they are parsed. */
#define PIECE_WORDS 2048

struct windows {
	const struct request *request;
	bool in_use; /* if not, everything is recorded and nothing is counted */
	_Atomic uint64_t stays;

	GMutex lock;	   /* for the next two */
	uint64_t position; /* instructions so far, recorded or not */
	uint64_t records;
};

static bool is_wanted(const struct request *request)
{
	return request->trace_after || request->trace_for || request->max_records ||
	       request->function;
}

static DEFINE_PART(struct windows, all_windows, tracer,
		   PART_FROM(struct windows, .request = owner->job->request,
			     .in_use = is_wanted(owner->job->request)),
		   g_free);
DEFINE_PART(struct thread_windows, windows_of, thread,
	    PART_FROM(struct thread_windows, .recorder = recorder_of(owner),
		      .windows = all_windows(owner->tracer), .window = NO_WINDOW),
	    g_free);

static struct stretch windows_stretch_locked(const struct windows *windows)
{
	static const struct stretch over = {NO_WINDOW, UINT64_MAX};
	const struct request *request = windows->request;

	if (request->max_records && windows->records >= request->max_records)
		return over;
	if (windows->position < request->trace_after)
		return (struct stretch){NO_WINDOW, request->trace_after - windows->position};
	if (!request->trace_for)
		return (struct stretch){0, UINT64_MAX};

	uint64_t into = windows->position - request->trace_after, window = 0, period;
	bool repeats = request->retrace_every &&
		       g_uint64_checked_add(&period, request->trace_for, request->retrace_every);

	if (repeats) {
		window = into / period;
		into %= period;
	}
	if (into < request->trace_for)
		return (struct stretch){window, request->trace_for - into};
	return repeats ? (struct stretch){NO_WINDOW, period - into} : over;
}

static struct stretch stretch_of(struct windows *windows)
{
	if (!windows->in_use)
		return (struct stretch){0, UINT64_MAX};

	LOCK_UNTIL_RETURN(&windows->lock);

	return windows_stretch_locked(windows);
}

struct stretch windows_stretch(const struct thread_windows *own)
{
	return stretch_of(own->windows);
}

static void switch_window(struct thread_windows *own, uint64_t window)
{
	struct windows *windows = own->windows;

	if (own->window == window || !windows->in_use)
		return;
	RECORD_EVENT(own->recorder, TRACERD_WINDOW_END, own->window_id);
	own->window = window;
	own->recorder->is_paused = window == NO_WINDOW;
	/* Each stay in the function is a window of its own. */
	if (window != NO_WINDOW)
		own->window_id = windows->request->function ? windows->stays++ : window;
	RECORD_EVENT(own->recorder, TRACERD_WINDOW_START, own->window_id);
}

static bool is_outside_function(const struct thread_windows *own)
{
	return own->windows->request->function && !own->is_in_function;
}

void windows_set_in_function(struct thread_windows *own, bool is_in_function)
{
	own->is_in_function = is_in_function;
	if (!is_in_function)
		switch_window(own, NO_WINDOW);
}

void windows_skip(struct thread_windows *own, uint64_t instructions)
{
	struct windows *windows = own->windows;

	if (!instructions)
		return;
	switch_window(own, NO_WINDOW);
	LOCK_UNTIL_RETURN(&windows->lock);
	/* A thread that learns late of a window's start must not use up the window. */
	struct stretch stretch = windows_stretch_locked(windows);
	if (stretch.window == NO_WINDOW)
		windows->position += MIN(instructions, stretch.length);
}

/* The word of the run that has only this many of another run's instructions. */
static uint64_t first_part(const struct thread_windows *own, uint64_t word, unsigned instructions)
{
	unsigned dropped = writer_run_length(own->recorder->writer, word) - instructions;

	return writer_run_word(own->recorder->writer, run_path(word) - dropped);
}

/* Whole runs that lie in one stretch, or a part of a single run that crosses an edge. */
struct claim {
	uint64_t window;
	size_t words;
	unsigned cut_at; /* the instructions of the single run that are done after this; or 0 */
};

/* Advances the global position. skip: the instructions of the first run that are already done. */
static struct claim claim_runs(struct thread_windows *own, const uint64_t *words, size_t count,
			       unsigned skip)
{
	struct windows *windows = own->windows;
	struct stretch stretch = windows_stretch_locked(windows);
	struct claim claim = {.window = is_outside_function(own) ? NO_WINDOW : stretch.window};
	bool counts_records = windows->request->max_records && claim.window != NO_WINDOW;
	uint64_t instructions = 0;

	while (claim.words < count) {
		uint64_t word = words[claim.words];
		int length = writer_run_length(own->recorder->writer, word);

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
			windows->records += writer_run_records(own->recorder->writer, word);
			if (skip)
				windows->records -= writer_run_records(own->recorder->writer,
								       first_part(own, word, skip));
			if (windows->records >= windows->request->max_records)
				break;
		}
		if (skip)
			break;
	}
	windows->position += instructions;
	return claim;
}

static bool append_part(struct thread_windows *own, const uint64_t *run, unsigned from, unsigned to)
{
	uint64_t part[1 + BLOCK_MAX_VALUES];

	memcpy(part, run, (1 + run_values(run[0])) * sizeof(*run));
	part[0] = first_part(own, run[0], to);
	return own->stage.next->append_tail(own->stage.next, part, from);
}

/* Returns the words that it took, which leave out a last run that is not all there. */
static size_t append_piece(struct thread_windows *own, const uint64_t *words, size_t count)
{
	size_t done = 0;
	unsigned skip = 0;

	while (done < count) {
		g_mutex_lock(&own->windows->lock);
		struct claim claim = claim_runs(own, words + done, count - done, skip);
		g_mutex_unlock(&own->windows->lock);

		if (!claim.words && !claim.cut_at)
			break;
		switch_window(own, claim.window);
		if (claim.window == NO_WINDOW) {
			/* Keeps the thread's time current for the window that opens next. */
			if (words[done] == RUN_STAMP)
				stream_append(own->recorder->stream, words + done, STAMP_WORDS);
		} else if (claim.cut_at) {
			append_part(own, words + done, skip, claim.cut_at);
		} else if (skip) {
			own->stage.next->append_tail(own->stage.next, words + done, skip);
		} else {
			own->stage.next->append(own->stage.next, words + done, claim.words);
		}
		skip = claim.cut_at;
		done += claim.words;
	}
	return done;
}

static bool append(struct stage *stage, const uint64_t *words, size_t count)
{
	struct thread_windows *own = (struct thread_windows *)stage;

	while (count) {
		uint64_t piece[PIECE_WORDS];
		size_t size = MIN(count, PIECE_WORDS);

		memcpy(piece, words, size * sizeof(*words));
		size_t taken = append_piece(own, piece, size);
		if (!taken)
			return false;
		words += taken;
		count -= taken;
	}
	return true;
}

static void start(const struct notice *n)
{
	struct thread_windows *own = windows_of(n->thread);

	own->stage.append = append;
	own->recorder->is_paused = true;
	recorder_add_stage(own->recorder, &own->stage);
}

static void end(const struct notice *n)
{
	recorder_stamp(recorder_of(n->thread));
	switch_window(windows_of(n->thread), NO_WINDOW);
}

static void end_after_last(const struct notice *n)
{
	struct stretch stretch = stretch_of(all_windows(n->tracer));

	if (stretch.window == NO_WINDOW && stretch.length == UINT64_MAX)
		tracer_end(n->tracer, "windows", NULL);
}

const struct observer windows_observer = {
	.is_wanted = is_wanted,
	.on[ON_START] = start,
	.on[ON_END] = end,
	.on[ON_POLL] = end_after_last,
};
