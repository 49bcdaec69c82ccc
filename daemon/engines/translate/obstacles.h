/* What keeps a target from hosting a code cache. Each returns the reason, or NULL. */
#pragma once

#include "daemon/engines/translate/memory.h"

/* Looks without touching. Registers are known only if the thread is stopped. */
const char *obstacle_in_thread(const struct thread *thread);
const char *obstacle_in_registers(const struct thread *thread);
/* For a syscall that is about to be made. */
const char *obstacle_in_call(const struct thread *thread, const struct shared_memory *memory);
