/* Tells the client of new code, as only the client reads files. */
#pragma once

#include <glib.h>

#include <stdint.h>

struct space;
struct thread;

/* mappings: the struct tracerd_mapping of each new executable file. The thread stays stopped. */
void modules_announce(struct thread *thread, const GPtrArray *mappings);
/* Drops what the client said about this range. */
void modules_forget(struct space *space, uint64_t start, uint64_t end);
