/*
 * The data of an instruction that is stepped, as memory has it before and after. That makes it a
 * check on the translator. Where something else may have written there, only registers count.
 */
#pragma once

#include "daemon/worker/engines/x86/exact/lone.h"

/* `values` has those from before the instruction. */
void step_data_begin(struct thread *thread, const struct lone *lone, const uint64_t *values);
/* It has run, and `values` has those from after it too. Returns false if its data is unknown. */
bool step_data_add(struct thread *thread, const struct lone *lone, uint64_t *values);
/* Whether it has run or not. */
void step_data_end(struct thread *thread);
