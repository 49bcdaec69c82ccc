/* A ring's words, where marks lie between the runs. */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/layout.h"

/* As recorder_append(). A mark's worth of words after the end must be readable. */
bool marked_runs_append(const struct listeners *to, const uint64_t *words, size_t count);
