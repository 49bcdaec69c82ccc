#include "daemon/worker/observers/watches.h"

#include "daemon/worker/observers/modules.h"
#include "daemon/worker/observers/observers.h"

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

static struct watches *watches_new(void)
{
	struct watches *watches = PART_FROM(
		struct watches, .lists = g_ptr_array_new_with_free_func(g_free), .stale = true);

	publish(watches, list_new(0));
	return watches;
}

static void watches_free(struct watches *watches)
{
	g_ptr_array_unref(watches->lists);
	g_free(watches);
}

DEFINE_PART(struct watches, watches_of, space, watches_new(), watches_free);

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
	struct watches *watches = watches_of(thread->space);
	/* The loader sets up thread-local storage once it has mapped the libraries. */
	bool running = watches->running || THREAD_POINTER_OF(thread->regs);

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

static void note_code(const struct notice *n)
{
	struct watches *watches = watches_of(n->thread->space);
	const struct watch_list *list = watches->list;

	if (!regions_have_module(n->regions))
		return;
	watches->stale |= watches_are_missing(watches);
	for (unsigned i = 0; i < list->count; i++)
		watches->stale |= list->ranges[i].library;
}

/* Drops those in libraries that lay there. */
static void note_unmap(const struct notice *n)
{
	struct watches *watches = watches_of(n->thread->space);
	const struct watch_list *old = watches->list;

	if (!old->count || n->is_replaced)
		return;

	struct watch_list *kept = list_new(old->count);

	for (unsigned i = 0; i < old->count; i++)
		if (!old->ranges[i].library || old->ranges[i].start - n->start >= n->end - n->start)
			memcpy(&kept->ranges[kept->count++], &old->ranges[i], sizeof(*old->ranges));
	publish(watches, kept);
}

static bool is_wanted(const struct request *request)
{
	return request->watch;
}

const struct observer watches_observer = {
	.is_wanted = is_wanted, .on[ON_MAP] = note_code, .on[ON_UNMAP] = note_unmap};
