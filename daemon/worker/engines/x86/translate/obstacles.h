/* What keeps a target from hosting a code cache. Each returns the reason, or NULL. */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/memory.h"

/* Looks without touching. Registers are known only if the thread is stopped. */
const char *obstacle_in_thread(const struct thread *thread);
const char *obstacle_in_registers(const struct thread *thread);
/* For a syscall that is about to be made. */
const char *obstacle_in_call(struct thread *thread);
/* For a fault in the cache, which the program would not have had without us. */
const char *obstacle_in_signal(const struct thread *thread, const siginfo_t *signal,
			       const struct shared_memory *memory);

static inline bool denies_our_key(uint32_t key_rights)
{
	return key_rights & 3;
}
