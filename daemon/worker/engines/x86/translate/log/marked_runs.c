#include "daemon/worker/engines/x86/translate/log/marked_runs.h"

/* The words come from another CPU's cache. */
#define PREFETCH_WORDS 128

/* Applies the marks up to the next run. Returns where that is, or SIZE_MAX if one is invalid. */
static size_t apply_marks(const struct listeners *to, const uint64_t *words, size_t at,
			  size_t count)
{
	const volatile uint64_t *shared = words;

	allocations_defer(to->allocator);
	for (uint64_t word; at < count && is_mark(word = shared[at]);) {
		size_t end = at + 1 + run_values(word);

		__builtin_prefetch(words + at + PREFETCH_WORDS);
		at = end <= count && marks_apply(to, mark_kind(word), words + at + 1) ? end
										      : SIZE_MAX;
	}
	allocations_catch_up(to->allocator);
	return at;
}

bool marked_runs_append(const struct listeners *to, const uint64_t *words, size_t count)
{
	const volatile uint64_t *shared = words;
	size_t at = 0;

	while (at < count) {
		size_t start = at;

		for (uint64_t word; at < count && !is_mark(word = shared[at]);)
			at += 1 + run_values(word);
		if (at > count ||
		    (at > start && !recorder_append(to->recorder, words + start, at - start)))
			return false;
		at = apply_marks(to, words, at, count);
	}
	return at == count;
}
