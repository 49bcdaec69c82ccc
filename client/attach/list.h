#pragma once

#include "client/attach/cli/options.h"

/* Prints the running traces, and the processes that the user may trace. */
bool list_run(const struct options *options, GError **error);
