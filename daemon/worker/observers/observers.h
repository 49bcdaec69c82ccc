/* The features that hear of a target through the ptrace layer. Each has a file of its own. */
#pragma once

#include "daemon/worker/ptrace/state/observer.h"

extern const struct observer modules_observer, watches_observer, filter_observer, windows_observer,
	call_stack_observer, allocations_observer, numa_observer, crash_observer, census_observer,
	kernel_accesses_observer, leaks_observer, later_census_observer, physical_observer;
