/* Records which of a program's memory its system calls read and write. */
#pragma once

#include "daemon/worker/record/syscalls.h"

struct kernel_accesses;

/* NULL unless they are wanted. It has the same callers as the thread's recorder. */
struct kernel_accesses *kernel_accesses_of(const struct thread *thread);
/* For a call that was made without a stop, and that has no indirect buffers. */
void kernel_accesses_record(struct kernel_accesses *accesses, const struct whole_syscall *call);
