/* Records which NUMA node each page of an address space lies on, by asking move_pages(). */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/*
 * Records, in the stream of a native thread, what has changed in this range since it was last
 * scanned. Returns `end`, or the address that it had reached when the time was up.
 */
uint64_t placement_scan(struct thread *thread, uint64_t start, uint64_t end, int64_t budget_us);
/* Lets the next scan ask for the sizes of pages, however recently another did. */
void placement_allow_asking(const struct space *space);
/* The trace's reader has dropped what it knew of this range. */
void placement_forget(const struct space *space, uint64_t start, uint64_t end);
