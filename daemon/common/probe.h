/* The test of whether a user wholly owns a thread, which the gate, the list and brokers share. */
#pragma once

#include "common/proc/status.h"
#include "daemon/common/rights.h"

/*
 * directory is that of the thread's process, or its own. Unless the peer is an administrator, the
 * caller has the peer's ids and no effective capability. Fills *status on success.
 */
bool probe_thread(const struct rights *rights, int directory, pid_t tid, struct task_status *status,
		  GError **error);

/* Probes a live thread of the process, and checks that it is a kind that can be traced. */
bool probe_process(const struct rights *rights, int directory, pid_t pid,
		   struct task_status *status, GError **error);
