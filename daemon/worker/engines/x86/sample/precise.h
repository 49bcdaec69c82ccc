/* Samples in which the PMU itself names the instruction and the address: Intel PEBS and AMD IBS. */
#pragma once

#include "daemon/worker/engines/perf/record.h"
#include "daemon/worker/engines/x86/sites/observed.h"

/* The one access that the sample shows. False if it shows none of this instruction's. */
bool precise_access(const struct perf_sample *sample, const struct x86_instruction *instruction,
		    struct observed *observed);
