/* Takes all threads out of the cache, which is kept, and brings them back. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

void rest_begin(struct tracer *tracer);
/* Where the job may need our address space, the first stop asks for a pause, and that gives it
 * back. */
void rest_note_stop(struct thread *thread);
void rest_make_room(struct space *space);
/* Drops the translations that what has happened meanwhile has outdated. */
void rest_end(struct tracer *tracer);
/* For a thread that is adopted after a rest. False if the engine must be opened anew. */
bool rest_readmit(struct thread *thread);
