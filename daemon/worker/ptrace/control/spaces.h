/* Puts address spaces and their threads under an engine, and takes them away again. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Opens the engine through this thread. On failure the trace is ending, or the thread gone. */
bool space_open(struct thread *thread);
/* Takes all threads from the engine, and closes it. They are native. */
void space_close(struct space *space);
/* The parked thread that is best to inject calls into, or NULL. */
struct thread *space_pick_thread(const struct space *space);

/* Tells ON_START. The trace must have begun. */
void space_start_thread(struct thread *thread);
void space_adopt_thread(struct thread *thread);
void space_drop_thread(struct thread *thread);
