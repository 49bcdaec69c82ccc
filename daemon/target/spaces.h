/* Address spaces, and which engine each one is under. */
#pragma once

#include "daemon/target/tracer.h"

/* It lives as long as it has threads. */
struct space *space_new(const struct thread *first);
void space_add_thread(struct space *space, struct thread *thread);
void space_remove_thread(struct thread *thread);

/* Opens the memory and reads the mappings, if that has not been done. */
void space_look_into(struct thread *thread);

/* Opens an engine through a thread at an event stop. On failure the trace is ending. */
bool space_open(struct thread *thread);
/* Takes all threads from the engine, and closes it. They are native. */
void space_close(struct space *space);

/* The parked thread that is best to inject calls into, or NULL. */
struct thread *space_pick_thread(const struct space *space);

void space_adopt_thread(struct thread *thread);
void space_drop_thread(struct thread *thread);
