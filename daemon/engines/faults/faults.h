/* Records no accesses. The target runs natively, unless its allocations are wanted. */
#pragma once

#include "daemon/engines/engine.h"

bool faults_run(const struct job *job, GError **error);
