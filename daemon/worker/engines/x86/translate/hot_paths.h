/*
 * The log is a profile for free. A block that turns up often in samples of it is translated again,
 * along the route that the sample shows: through taken branches, calls and returns, and around
 * loops. Its busy exits then grow limbs, and a long strided loop comes to only count its rounds.
 * Longer blocks mean fewer runs and values to log and to encode.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/* Looks at the thread's latest sample, if there is one. The thread may be running. */
void hot_paths_update(struct guest *guest);
