/* Tells the client of new code, as only the client reads files. */
#pragma once

#include <glib.h>

struct thread;

/* mappings: the struct tracerd_mapping of each new executable file. The thread stays stopped. */
void modules_announce(struct thread *thread, const GPtrArray *mappings);
