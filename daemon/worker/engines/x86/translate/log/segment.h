/* Turns the words of a segment into records: its runs, its marks and its loops. */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/layout.h"

/* As recorder_append(). A mark's worth of words after the end must be readable. */
bool segment_append(const struct listeners *to, const uint64_t *words, size_t count);
