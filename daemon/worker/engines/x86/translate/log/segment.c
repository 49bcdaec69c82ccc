#include "daemon/worker/engines/x86/translate/log/segment.h"

#include <string.h>

/* The words come from another CPU's cache. */
#define PREFETCH_WORDS 128
/* With the two that were logged, the writer has then learned the path and its strides. */
#define FIRST_ROUNDS 4
#define ROUNDS_AT_ONCE 64

struct loop {
	uint64_t run[1 + LOOP_MAX_VALUES]; /* the latest */
	uint64_t strides[LOOP_MAX_VALUES];
	size_t words;
};

static void skip_rounds(struct loop *loop, uint64_t rounds)
{
	for (size_t i = 1; i < loop->words; i++)
		loop->run[i] += rounds * loop->strides[i - 1];
}

static bool append_rounds(struct recorder *recorder, struct loop *loop, uint64_t rounds)
{
	uint64_t words[ROUNDS_AT_ONCE * G_N_ELEMENTS(loop->run)];

	for (uint64_t batch = FIRST_ROUNDS; rounds; batch = MIN(2 * batch, ROUNDS_AT_ONCE)) {
		size_t count = 0;

		for (uint64_t i = 0; i < batch && rounds; i++, rounds--, count += loop->words) {
			skip_rounds(loop, 1);
			memcpy(&words[count], loop->run, loop->words * sizeof(*words));
		}
		if (!recorder_append(recorder, words, count))
			return false;
		if (rounds && recorder_has_no_stage(recorder) &&
		    stream_repeat(recorder->stream, loop->run, loop->strides, rounds)) {
			skip_rounds(loop, rounds);
			break;
		}
	}
	return true;
}

/* The loop's two runs lie just before its mark, which is word `at`. */
static bool append_loop(struct recorder *recorder, const volatile uint64_t *words, size_t at)
{
	const struct loop_mark mark = {0, words[at + 1], words[at + 2], words[at + 3]};
	uint64_t instructions = mark.last_count - mark.first_count;
	int length = writer_run_length(recorder->writer, mark.run);
	struct loop loop = {.run = {mark.run}, .words = 1 + run_values(mark.run)};

	if (length <= 0 || loop.words > G_N_ELEMENTS(loop.run) || at < 2 * loop.words ||
	    instructions > LOOP_BUDGET + BLOCK_MAX_INSTRUCTIONS)
		return false;
	for (size_t i = 1; i < loop.words; i++) {
		loop.run[i] = words[at - loop.words + i];
		loop.strides[i - 1] = loop.run[i] - words[at - 2 * loop.words + i];
	}
	if (!append_rounds(recorder, &loop, instructions / length))
		return false;
	if (instructions % length == 0)
		return true;
	skip_rounds(&loop, 1);
	loop.run[0] = writer_run_word(recorder->writer,
				      run_path(mark.run) - length + instructions % length);
	return recorder_append(recorder, loop.run, 1 + run_values(loop.run[0]));
}

static bool apply_mark(const struct listeners *to, const uint64_t *words, size_t at, uint64_t word)
{
	if (mark_kind(word) != MARK_LOOP)
		return marks_apply(to, mark_kind(word), words + at + 1);
	allocations_catch_up(to->allocator);
	return append_loop(to->recorder, words, at);
}

/* Applies the marks up to the next run. Returns where that is, or SIZE_MAX if one is invalid. */
static size_t apply_marks(const struct listeners *to, const uint64_t *words, size_t at,
			  size_t count)
{
	const volatile uint64_t *shared = words;

	allocations_defer(to->allocator);
	for (uint64_t word; at < count && is_mark(word = shared[at]);) {
		size_t end = at + 1 + run_values(word);

		__builtin_prefetch(words + at + PREFETCH_WORDS);
		at = end <= count && apply_mark(to, words, at, word) ? end : SIZE_MAX;
	}
	allocations_catch_up(to->allocator);
	return at;
}

/* Appends the runs up to the next mark. Returns where that is, or SIZE_MAX if one is invalid. */
static size_t append_runs(struct recorder *recorder, const uint64_t *words, size_t start,
			  size_t count)
{
	const volatile uint64_t *shared = words;
	size_t at = start;

	if (is_mark(shared[at]))
		return at;
	/* The stream stops at a mark by itself, which saves a pass over the words. */
	if (recorder_has_no_stage(recorder)) {
		at += stream_take(recorder->stream, words + at, count - at);
		return at > start ? at : SIZE_MAX;
	}
	for (uint64_t word; at < count && !is_mark(word = shared[at]);)
		at += 1 + run_values(word);
	return at <= count && recorder_append(recorder, words + start, at - start) ? at : SIZE_MAX;
}

bool segment_append(const struct listeners *to, const uint64_t *words, size_t count)
{
	size_t at = 0;

	while (at < count) {
		at = append_runs(to->recorder, words, at, count);
		if (at < count)
			at = apply_marks(to, words, at, count);
	}
	return at == count;
}
