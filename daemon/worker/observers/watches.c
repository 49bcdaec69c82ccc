#include "daemon/worker/observers/watches.h"

#include "daemon/worker/observers/modules.h"
#include "daemon/worker/observers/observers.h"

#include <string.h>

static struct watch_list *list_new(size_t capacity)
{
	return g_malloc0(sizeof(struct watch_list) + capacity * sizeof(struct watch_range));
}

static void list_free(void *pointer)
{
	struct watch_list *list = pointer;

	if (list && list->offsets)
		g_array_unref(list->offsets);
	g_free(list);
}

/* offsets has those of its links, and may be NULL if it has none. */
static void list_add(struct watch_list *list, const struct watch_range *range,
		     const uint64_t *offsets)
{
	memcpy(&list->ranges[list->count++], range, sizeof(*range));
	list->moves |= range->thread_local || range->links;
	if (range->links)
		list->offsets = g_array_append_vals(
			list->offsets ?: g_array_new(false, false, sizeof(*offsets)), offsets,
			range->links);
}

static const uint64_t *offsets_of(const struct watch_list *list, unsigned number)
{
	size_t before = 0;

	for (unsigned i = 0; i < number; i++)
		before += list->ranges[i].links;
	return list->offsets ? &g_array_index(list->offsets, uint64_t, before) : NULL;
}

static bool lists_are_same(const struct watch_list *old, const struct watch_list *list)
{
	return old && old->count == list->count &&
	       memcmp(old->ranges, list->ranges, list->count * sizeof(*list->ranges)) == 0;
}

/* Takes the list. */
static void publish(struct watches *watches, struct watch_list *list)
{
	if (lists_are_same(watches->list, list)) {
		list_free(list);
		return;
	}
	g_ptr_array_add(watches->lists, list);
	watches->list = list;
}

static struct watches *watches_new(void)
{
	struct watches *watches = PART_FROM(
		struct watches, .lists = g_ptr_array_new_with_free_func(list_free), .stale = true);

	publish(watches, list_new(0));
	return watches;
}

static void watches_free(struct watches *watches)
{
	g_ptr_array_unref(watches->lists);
	g_free(watches);
}

DEFINE_PART(struct watches, watches_of, space, watches_new(), watches_free);

static bool is_valid(const struct watch_range *range)
{
	return range->start < USER_ADDRESS_END && range->length &&
	       range->length <= USER_ADDRESS_END - range->start;
}

static struct watch_list *list_of_valid(const struct watches_answer *answer)
{
	struct watch_list *list = list_new(answer->ranges->len);
	size_t links = 0;

	for (unsigned i = 0; i < answer->ranges->len; i++) {
		const struct watch_range *range =
			&g_array_index(answer->ranges, struct watch_range, i);

		if (links + range->links > MIN(answer->offsets->len, WATCH_MAX_LINKS))
			break;
		if (is_valid(range) || range->thread_local)
			list_add(list, range,
				 range->links ? &g_array_index(answer->offsets, uint64_t, links)
					      : NULL);
		links += range->links;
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
	publish(watches, list_of_valid(answer));
	if (!watches->list->offsets || watches->has_links)
		return;
	watches->has_links = true;
	/* The code that has been translated so far does not look at them. */
	if (thread->was_adopted && thread->space->driver->takes_memory)
		space_reopen(thread->space);
}

static void thread_watches_free(struct thread_watches *watches)
{
	list_free(watches->own);
	g_array_unref(watches->links);
	g_free(watches);
}

DEFINE_PART(struct thread_watches, thread_watches_of, thread,
	    PART_FROM(struct thread_watches, watches_of(owner->space),
		      .links = g_array_new(false, false, sizeof(struct watch_link))),
	    thread_watches_free);
/* The indexes of the watches that have led somewhere. */
static DEFINE_PART(GHashTable, reached_of, tracer, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);

/* Returns false if the way ends at a pointer that leads nowhere. */
static bool place(struct thread *thread, struct watch_range *range, const uint64_t *offsets)
{
	struct thread_watches *watches = thread_watches_of(thread);

	if (range->thread_local && !THREAD_POINTER_OF(thread->regs)) {
		watches->lacks_thread_pointer = true;
		return false;
	}
	range->start += range->thread_local ? THREAD_POINTER_OF(thread->regs) : 0;
	for (unsigned i = 0; i < range->links; i++) {
		struct watch_link link = {.address = range->start};

		if (!SPACE_GET(thread->space, link.address, &link.value))
			return false;
		g_array_append_val(watches->links, link);
		if (link.value < PAGE_BYTES)
			return false;
		range->start = link.value + offsets[i];
	}
	if (range->links &&
	    g_hash_table_add(reached_of(thread->tracer), GUINT_TO_POINTER(range->index)))
		link_tell(thread->tracer->job->link, MESSAGE(watch_reached, range->index));
	range->thread_local = false;
	range->links = 0;
	return is_valid(range);
}

bool thread_watches_update(struct thread *thread)
{
	struct thread_watches *watches = thread_watches_of(thread);
	const struct watch_list *all = watches->all->list;

	if (!all->moves && !watches->own)
		return false;

	struct watch_list *list = list_new(all->count), *old = watches->own;

	g_array_set_size(watches->links, 0);
	watches->lacks_thread_pointer = false;
	for (unsigned i = 0; i < all->count; i++) {
		struct watch_range range;

		if (place(thread, memcpy(&range, &all->ranges[i], sizeof(range)),
			  offsets_of(all, i)))
			list_add(list, &range, NULL);
	}

	bool has_changed = !lists_are_same(old, list);

	watches->own = list;
	list_free(old);
	return has_changed;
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
			list_add(kept, &old->ranges[i], offsets_of(old, i));
	publish(watches, kept);
}

static bool is_wanted(const struct request *request)
{
	return request->watch;
}

const struct observer watches_observer = {
	.is_wanted = is_wanted, .on[ON_MAP] = note_code, .on[ON_UNMAP] = note_unmap};
