/* Tests a PMU on the worker's own thread, before any of its samples is believed. */
#pragma once

#include "daemon/common/pmu.h"
#include "daemon/worker/host/gate.h"

/*
 * Whether each of its events samples known accesses, and never a wrong one. It takes milliseconds,
 * and a tenth of a second of CPU time if no samples come. The error has no address of the worker's.
 */
bool proof_passes(struct gate *gate, const struct pmu *pmu, GError **error);
