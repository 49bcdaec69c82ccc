/* Makes a thread call prctl(PR_SET_PTRACER), so that Yama lets a worker attach to its process. */
#pragma once

#include "daemon/common/rights.h"

/*
 * The thread is seized with PTRACE_O_TRACEEXEC and PTRACE_O_TRACESYSGOOD, and the caller holds no
 * capability any more. On success it is detached. On failure the caller must exit, which detaches.
 */
bool ptracer_name(const struct rights *rights, int directory, pid_t tid, pid_t worker,
		  bool seccomp_vouched, GError **error);
