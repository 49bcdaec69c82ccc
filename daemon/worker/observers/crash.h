/* Gathers the facts of a crash while the thread is held, and has the client explain them. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

bool *has_crashed(const struct process *owner);
