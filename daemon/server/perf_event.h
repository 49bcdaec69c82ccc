/* The only perf events that the daemon opens. */
#pragma once

#include "daemon/server/rights.h"

#include <linux/perf_event.h>

#define MAX_SAMPLE_FREQUENCY 100000

/*
 * Builds an event from the harmless members of `wanted`, and refuses if any other is set. It is
 * disabled, and excludes the kernel and the hypervisor.
 */
bool perf_event_build(const struct perf_event_attr *wanted, struct perf_event_attr *event,
		      GError **error);

/* perf_event_open() on one thread, as the user. */
int perf_event_open_thread(const struct rights *rights, const struct perf_event_attr *event,
			   pid_t tid);
