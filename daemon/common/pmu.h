/* The events with which this machine's PMU samples memory accesses precisely, if it has any. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* A leader, loads and stores, for each kind of core that Intel's driver knows. */
#define PMU_MAX_EVENTS 9

struct pmu_event {
	/* Only type, the three config words and precise_ip are set. */
	struct perf_event_attr attr;
	/* PERF_MEM_OP_LOAD, _STORE or both. With neither, it only leads the next event's group. */
	unsigned operations;
};

/* One way to sample. Events of one type are neighbours, and count only on their kind of core. */
struct pmu {
	const char *name; /* for the user */
	unsigned event_count;
	struct pmu_event events[PMU_MAX_EVENTS];
};

struct pmu_choices {
	unsigned count;
	struct pmu best_first[2];
	const char *absence; /* why there is none */
};

/* devices is laid out as /sys/bus/event_source/devices. */
struct pmu_choices pmu_find(const char *devices);
const struct pmu_choices *pmu_of_host(void);
/* Whether the event counts the same as one of these. */
bool pmu_has_event(const struct pmu_choices *choices, const struct perf_event_attr *event);
