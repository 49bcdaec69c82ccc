#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* The body of a block that has only a system call. */
void emit_syscall(struct emitter *e);
