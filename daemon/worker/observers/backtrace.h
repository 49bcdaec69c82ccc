/* Questions that need a stopped thread's stack unwound. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* As link_ask(), for a struct thread_question. facts may be NULL. */
void *backtrace_ask(struct thread *thread, const struct user_regs_struct *regs,
		    const struct schema *schema, json_t *facts, const struct schema *answer_schema);
/* The calls that it is in now; NULL as from link_ask(). */
struct frames_answer *backtrace_frames(struct thread *thread);
