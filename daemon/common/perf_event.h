/* The only perf events that the daemon opens. */
#pragma once

#include "daemon/common/rights.h"
#include "proto/request.h"

#include <linux/perf_event.h>

/*
 * Builds an event from the harmless members of `wanted`, and refuses if any other is set. It is
 * disabled, and excludes the kernel and the hypervisor.
 */
bool perf_event_build(const struct perf_event_attr *wanted, struct perf_event_attr *event,
		      GError **error);

/* Whether RLIMIT_MEMLOCK does not bind this process, as in root's private daemon. */
bool perf_event_may_lock_freely(void);

/* perf_event_open() on one thread, as the user. group is its leader's descriptor, or -1. */
int perf_event_open_thread(const struct rights *rights, const struct perf_event_attr *event,
			   pid_t tid, int group);
