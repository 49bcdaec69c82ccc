/*
 * Finds and names the heap blocks that a job had before the attach. What takes long is done while
 * the job runs: reading DWARF, and walking the allocator's chunks. Pointers are followed while the
 * job is held, so that each name is true when the trace begins.
 */
#pragma once

#include "client/attach/census/pieces.h"

struct census;

/* It lives in the scope. sees_frees: the trace will tell when a block's life is over. */
struct census *census_new(struct symbolizer *symbolizer, bool sees_frees, remote_reader *read,
			  void *context);
/* It walks the chunks for so long at most; 0 stands for some seconds. */
void census_prepare(struct census *census, pid_t tid, bool can_read, int64_t patience_us);
struct pieces census_take(struct census *census, pid_t tid, const struct user_regs_struct *threads,
			  size_t count);
