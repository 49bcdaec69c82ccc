/* The events with which this machine's PMU samples memory accesses precisely, if it has any. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

struct pmu {
	const char *name; /* for the user */
	unsigned event_count;
	/* Only type, the three config words and precise_ip are set. */
	struct perf_event_attr events[2];
};

/* devices is laid out as /sys/bus/event_source/devices. False if there is no such PMU. */
bool pmu_find(const char *devices, struct pmu *pmu);
/* This machine's, or NULL. */
const struct pmu *pmu_of_host(void);
/* Whether the event counts the same as one of the PMU's. pmu may be NULL. */
bool pmu_has_event(const struct pmu *pmu, const struct perf_event_attr *event);
