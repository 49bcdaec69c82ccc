#include "daemon/worker/engines/x86/translate/hot_paths.h"

#include "daemon/worker/engines/x86/translate/blocks.h"

/* By then the block has run some thousands of times, which pays for translating it again. */
#define HOT_SAMPLES 8
/* Each sample wakes the main thread, so they get rarer while they show little but hot code. */
#define MAX_BACKOFF 4
#define COLD_LEGS_TO_CARE 8

/* A run in a sample. entry is NULL where the route is broken. */
struct leg {
	struct entry *entry;
	uint64_t first_path;
	unsigned instructions;
};

static unsigned find_legs(const struct cache *cache, const struct writer *writer,
			  const uint64_t *words, struct leg *legs)
{
	unsigned count = 0;

	for (size_t at = 0; at < SAMPLE_WORDS; at += 1 + run_values(words[at])) {
		int length = is_mark(words[at]) ? 0 : writer_run_length(writer, words[at]);
		uint64_t first_path = run_path(words[at]) + 1 - length;

		if (length > 0)
			legs[count++] =
				(struct leg){g_hash_table_lookup(cache->by_first_path,
								 GSIZE_TO_POINTER(first_path)),
					     first_path, length};
	}
	return count;
}

/* An entry may have been translated again since the sample was read. */
static bool is_current(const struct leg *leg)
{
	return leg->entry && leg->entry->pcs && leg->entry->first_path == leg->first_path &&
	       leg->instructions <= leg->entry->count;
}

/* Returns false if this sample does not show enough of it. */
static bool find_route(const struct leg *legs, unsigned count, struct route *route)
{
	route->count = 0;
	for (const struct leg *leg = legs; leg < legs + count; leg++) {
		const struct entry *entry = leg->entry;

		if (!is_current(leg))
			return !entry || !entry->is_hot;
		for (unsigned i = 0; i < leg->instructions; i++) {
			bool hot = entry->is_hot || entry == legs->entry;

			route->pcs[route->count] = entry->low + entry->pcs[i];
			route->starts[route->count++] = i     ? START_NONE
							: hot ? START_OF_HOT_BLOCK
							      : START_OF_BLOCK;
			if (route->count == G_N_ELEMENTS(route->pcs))
				return true;
		}
	}
	return false;
}

void hot_paths_update(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct cache *cache = &host_of(thread)->cache;
	struct leg legs[SAMPLE_WORDS];
	struct route route;

	if (!guest->ring->has_sample)
		return;

	unsigned count = find_legs(cache, thread->tracer->job->writer, guest->ring->sample, legs);

	unsigned cold = 0;

	for (unsigned i = 0; i < count; i++)
		cold += is_current(&legs[i]) && !legs[i].entry->is_hot;
	guest->ring->backoff =
		cold < COLD_LEGS_TO_CARE ? MIN(guest->ring->backoff + 1, MAX_BACKOFF) : 0;
	guest->ring->has_sample = false;
	for (unsigned i = 0; i < count && !cache_is_full(cache); i++) {
		struct entry *entry = legs[i].entry;

		if (!is_current(&legs[i]) || entry->is_hot || ++entry->heat < HOT_SAMPLES ||
		    !find_route(legs + i, count - i, &route))
			continue;
		blocks_retranslate(cache, thread, entry, &route);
		/* Those that it now covers must become hot again by another way in. */
		for (unsigned covered = legs[i].instructions;
		     i + 1 < count && covered < entry->count;) {
			covered += legs[++i].instructions;
			if (legs[i].entry)
				legs[i].entry->heat = 0;
		}
	}
}
