#include "daemon/worker/engines/x86/step/breakpoints.h"

#include <stddef.h>

#define CONTROL_REGISTER 7

static bool set_debug_register(const struct thread *thread, unsigned number, uint64_t value)
{
	return ptrace_word(PTRACE_POKEUSER, thread->tid,
			   offsetof(struct user, u_debugreg) + number * sizeof(value), value) == 0;
}

bool breakpoints_set(const struct thread *thread, const uint64_t *pcs, unsigned count)
{
	uint64_t enabled = 0;

	for (unsigned i = 0; i < count; i++) {
		if (!set_debug_register(thread, i, pcs[i]))
			return false;
		enabled |= UINT64_C(1) << 2 * i;
	}
	return set_debug_register(thread, CONTROL_REGISTER, enabled);
}
