#include "daemon/target/watches.h"

#include "common/cleanup.h"
#include "daemon/target/tracer.h"

#include <string.h>

static struct watch_list *list_new(size_t capacity)
{
	return g_malloc0(sizeof(struct watch_list) + capacity * sizeof(struct watch_range));
}

/* Takes the list. */
static void publish(struct watches *watches, struct watch_list *list)
{
	const struct watch_list *old = watches->list;

	if (old && old->count == list->count &&
	    memcmp(old->ranges, list->ranges, list->count * sizeof(*list->ranges)) == 0) {
		g_free(list);
		return;
	}
	g_ptr_array_add(watches->lists, list);
	watches->list = list;
}

void watches_init(struct watches *watches)
{
	*watches = (struct watches){.lists = g_ptr_array_new_with_free_func(g_free), .stale = true};
	publish(watches, list_new(0));
}

void watches_clear(struct watches *watches)
{
	g_clear_pointer(&watches->lists, g_ptr_array_unref);
}

static struct watch_list *list_of_valid(const GArray *ranges)
{
	struct watch_list *list = list_new(ranges->len);

	for (unsigned i = 0; i < ranges->len; i++) {
		const struct watch_range *range = &g_array_index(ranges, struct watch_range, i);

		if (range->start < USER_ADDRESS_END && range->length &&
		    range->length <= USER_ADDRESS_END - range->start)
			memcpy(&list->ranges[list->count++], range, sizeof(*range));
	}
	return list;
}

void watches_look_up(struct thread *thread)
{
	struct watches *watches = &thread->space->watches;
	/* The loader sets up thread-local storage once it has mapped the libraries. */
	bool running = watches->running || thread->regs.fs_base;

	if (!watches->stale && (running == watches->running || !watches_are_missing(watches)))
		return;
	watches->stale = false;
	watches->running = running;

	g_autoptr(GArray) known =
		g_array_append_vals(g_array_new(false, false, sizeof(struct watch_range)),
				    watches->list->ranges, watches->list->count);
	AUTO_MESSAGE struct watches_answer *answer =
		LINK_ASK(thread->tracer->job->link, watches, thread->process->pid, thread->tid,
			 running, known);

	if (!answer)
		return;
	watches->wanted = answer->count;
	publish(watches, list_of_valid(answer->ranges));
}

void watches_note_code(struct thread *thread)
{
	const struct request *request = thread->tracer->job->request;
	struct watches *watches = &thread->space->watches;
	const struct watch_list *list = watches->list;

	watches->stale |= watches_are_missing(watches);
	for (unsigned i = 0; i < list->count; i++)
		watches->stale |= list->ranges[i].library;
	if (request->watch && request->mode != MODE_WATCH)
		watches_look_up(thread);
}

void watches_note_unmap(struct watches *watches, uint64_t start, uint64_t end)
{
	const struct watch_list *old = watches->list;

	if (!old->count)
		return;

	struct watch_list *kept = list_new(old->count);

	for (unsigned i = 0; i < old->count; i++)
		if (!old->ranges[i].library || old->ranges[i].start - start >= end - start)
			memcpy(&kept->ranges[kept->count++], &old->ranges[i], sizeof(*old->ranges));
	publish(watches, kept);
}
