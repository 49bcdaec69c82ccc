/* Tells the user of processes that the trace left out, and of the command that takes them in. */
#pragma once

#include "client/attach/cli/options.h"

/* count: of the children that the target started and that were not followed. */
void say_untraced_children(const struct options *options, uint64_t count);
