#include "daemon/worker/engines/x86/exact/unfinished.h"

#include <string.h>

/* A handler that never returns leaves its entry behind, so old ones must go at some point. */
#define MAX_UNFINISHED 64

struct half_done {
	uint64_t pc;
	uint64_t first[BLOCK_MAX_VALUES], last[BLOCK_MAX_VALUES];
};

static void queue_free(GQueue *queue)
{
	g_queue_free_full(queue, g_free);
}

/* Newest first; one for each level of signal handler. */
static DEFINE_PART(GQueue, unfinished_of, thread, g_queue_new(), queue_free);

static size_t size_of_values_before(const struct lone *lone)
{
	size_t count = 0;

	while (count < lone->value_count && !lone->values[count].after)
		count++;
	return count * sizeof(uint64_t);
}

void unfinished_save(struct thread *thread, const struct lone *lone, const uint64_t *values)
{
	struct half_done saved = {.pc = lone->pc};
	size_t size = size_of_values_before(lone);

	memcpy(saved.first, values, size);
	if (!lone_evaluate(lone, thread, false, saved.last) ||
	    memcmp(saved.first, saved.last, size) == 0)
		return;
	g_queue_push_head(unfinished_of(thread), g_memdup2(&saved, sizeof(saved)));
	if (unfinished_of(thread)->length > MAX_UNFINISHED)
		g_free(g_queue_pop_tail(unfinished_of(thread)));
}

bool unfinished_is_at(const struct thread *thread, uint64_t pc)
{
	for (const GList *link = unfinished_of(thread)->head; link; link = link->next)
		if (((const struct half_done *)link->data)->pc == pc)
			return true;
	return false;
}

void unfinished_take(const struct thread *thread, const struct lone *lone, uint64_t *values)
{
	size_t size = size_of_values_before(lone);

	for (GList *link = unfinished_of(thread)->head; link; link = link->next) {
		struct half_done *saved = link->data;

		if (saved->pc == lone->pc && memcmp(saved->last, values, size) == 0) {
			memcpy(values, saved->first, size);
			g_free(saved);
			g_queue_delete_link(unfinished_of(thread), link);
			return;
		}
	}
}
