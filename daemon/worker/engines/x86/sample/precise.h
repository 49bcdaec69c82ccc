/* Samples in which the PMU itself names the instruction and the address: Intel PEBS and AMD IBS. */
#pragma once

#include "daemon/common/pmu.h"
#include "daemon/worker/engines/perf/record.h"
#include "daemon/worker/engines/x86/sites/observed.h"

/* The most samples a second that the kernel now allows an event. It lowers that by itself. */
uint64_t precise_frequency_limit(void);

/* What to open so that all events together sample a thread this often, if the kernel allows. */
struct perf_event_attr precise_event(const struct pmu *pmu, unsigned index, uint64_t frequency);

/* Whether this event must be opened in the group of the one before it. */
static inline bool precise_is_led(const struct pmu *pmu, unsigned index)
{
	return index > 0 && !pmu->events[index - 1].operations;
}

/*
 * The one access that a sample of this event shows. False if it shows none of this instruction's.
 * Corrects the operation in the sample's source.
 */
bool precise_access(const struct pmu_event *event, struct perf_sample *sample,
		    const struct x86_instruction *instruction, struct observed *observed);
