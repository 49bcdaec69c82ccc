/* What the instruction at a fault tried to do, as members of a crash's facts. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

#include <jansson.h>

void fault_describe(json_t *facts, struct thread *thread, const siginfo_t *signal);
/* Addresses are text, as JSON's numbers cannot hold all of them. */
void set_address(json_t *object, const char *name, uint64_t address);
