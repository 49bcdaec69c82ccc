/* The part of --allocations that happens while a thread is stopped. All do nothing without it. */
#pragma once

#include "daemon/target/tracer.h"

/* Its stream has opened. Has the client unwind the calls that it is already in. */
void allocations_start_thread(struct thread *thread);
/* For an engine that will not report the entry itself, if the thread stands on one. */
void allocations_mark_entry(struct thread *thread);

/* The program's own mmap, mremap, munmap and brk. Both come before the mappings are updated. */
void allocations_before_call(struct thread *thread);
void allocations_after_call(struct thread *thread);
