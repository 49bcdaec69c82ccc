/* Has a thread run one instruction, by the trap flag. */
#pragma once

#include "daemon/worker/engines/x86/exact/single.h"

#define IGNORES_TRAP "it ignores SIGTRAP, which a single step would undo, and "

/* These two have the contract of driver.enter and driver.leave. */
void stepper_enter(struct thread *thread);
bool stepper_leave(struct thread *thread, siginfo_t *signal);
