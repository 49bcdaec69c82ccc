/*
 * Questions that need a stopped thread's stack unwound. The client may not be allowed to read the
 * target, so the stack goes to it first, in `stack-piece` messages: {address, bytes}.
 */
#pragma once

#include "daemon/target/tracer.h"

/* As link_ask(), with `pid`, `tid` and `registers` added to the body. */
json_t *backtrace_ask(struct thread *thread, const char *topic, json_t *body);
