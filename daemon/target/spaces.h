/* Address spaces, and which engine each one is under. */
#pragma once

#include "daemon/target/tracer.h"

/* For a launched command until its exec, and for a process that is not wanted. */
extern const struct engine_ops idle_ops;

/* It lives as long as it has threads. */
struct space *space_new(const struct thread *first);
void space_add_thread(struct space *space, struct thread *thread);
void space_remove_thread(struct thread *thread);

/* Opens the memory and reads the mappings, if that has not been done. */
void space_look_into(struct thread *thread);

/* Opens the engine through this thread. On failure the trace is ending, or the thread gone. */
bool space_open(struct thread *thread);
/* Takes all threads from the engine, and closes it. They are native. */
void space_close(struct space *space);

/* Says whether its threads must stop at their syscalls, for this reason. */
void space_follow_calls(struct space *space, enum call_interest reason, bool follows);

/* The parked thread that is best to inject calls into, or NULL. */
struct thread *space_pick_thread(const struct space *space);

/* Catches up with mappings that were changed unseen. */
void spaces_poll(struct tracer *tracer);

void space_adopt_thread(struct thread *thread);
void space_drop_thread(struct thread *thread);
