/* Where each --watch lies in an address space. The client resolves the names. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"
#include "proto/messages.h"

#include <stdatomic.h>

/* Never changes, and lasts as long as the address space. */
struct watch_list {
	unsigned count;
	bool moves; /* a range is thread-local or has links, so each thread has a list of its own */
	GArray *offsets; /* of all links, or NULL */
	struct watch_range ranges[];
};

struct watches {
	_Atomic(const struct watch_list *) list; /* any thread may read it */
	GPtrArray *lists;
	unsigned wanted; /* how many there are in all, once the client has been asked */
	bool stale;	 /* code has been mapped that may change the list */
	bool running;	 /* as last told to the client */
	bool has_links;	 /* or has had */
};

struct watches *watches_of(const struct space *owner);

static inline bool watches_are_missing(const struct watches *watches)
{
	return watches->list->count < watches->wanted;
}

static inline bool watch_covers(const struct watch_range *range,
				const struct tracerd_record *access)
{
	return access->address < range->start + range->length &&
	       access->address + access->size > range->start &&
	       (range->reads || access->kind == TRACERD_WRITE);
}

/* The first range that covers the access, or NULL. */
static inline const struct watch_range *watch_list_find(const struct watch_list *list,
							const struct tracerd_record *access)
{
	for (unsigned i = 0; i < list->count; i++)
		if (watch_covers(&list->ranges[i], access))
			return &list->ranges[i];
	return NULL;
}

/* Asks the client, if its answer may have changed. */
void watches_look_up(struct thread *thread);

/* A pointer on the way to a watch, as it was when that was placed. */
struct watch_link {
	uint64_t address, value;
};

/* Where the watches lie for one thread. It has the same callers as the thread's recorder. */
struct thread_watches {
	const struct watches *all;
	struct watch_list *own; /* NULL unless the space's list moves */
	GArray *links;
	bool lacks_thread_pointer;
};

struct thread_watches *thread_watches_of(const struct thread *owner);
/* Places them anew. Returns whether that has changed the thread's list. */
bool thread_watches_update(struct thread *thread);

/* Its ranges are all plain. */
static inline const struct watch_list *thread_watch_list(const struct thread_watches *watches)
{
	static const struct watch_list none;
	const struct watch_list *list = watches->all->list;

	return watches->own ?: list->moves ? &none : list;
}
