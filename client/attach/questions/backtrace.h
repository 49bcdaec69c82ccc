/* The call stack of the thread that a question is about. */
#pragma once

#include "client/attach/questions/questions.h"

#define BACKTRACE_FRAMES 256

/* As module_set_unwind() gives it. */
struct backtrace {
	struct module_set *modules;
	size_t count;
	uint64_t pcs[BACKTRACE_FRAMES], stack_pointers[BACKTRACE_FRAMES];
};

/* Uses up the pieces of stack that came before the question. */
void backtrace_take(struct session *session, const json_t *body, struct backtrace *backtrace);
