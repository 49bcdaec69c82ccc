/* Standard descriptors that are closed or broken. */
#pragma once

#include <stdbool.h>

/*
 * Call it first in main(). Closed standard descriptors get stand-ins, so that no file takes their
 * place: what goes to stderr is then dropped, and writing to stdout still fails. An exec closes
 * them again. From now on, writing to the stream `stderr` raises no signal.
 */
void streams_guard(void);

/* Whether stdout is still such a stand-in. */
bool stdout_is_closed(void);

/* Closes all from `first`, which is above 0, but those two. It needs one descriptor to spare. */
bool close_descriptors_from(int first, int kept, int also_kept);
