/* What an entry point for offload is given in memory. It is read while the thread stands there. */
#pragma once

#include "daemon/worker/ptrace/state/space.h"
#include "proto/hook.h"

static inline bool hook_needs_details(union hook hook)
{
	return hook.kind == HOOK_OFFLOAD && hook.form != OFFLOAD_IN_REGISTERS;
}

/* The data of a TRACERD_OFFLOAD_CALL, which the caller frees. arguments has the call's, from 1. */
char *offload_details(const struct space *space, union hook hook, const uint64_t *arguments,
		      uint64_t sp);
