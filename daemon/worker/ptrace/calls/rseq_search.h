/* Finds a thread's rseq registration where the kernel does not tell it: before Linux 5.13. */
#pragma once

struct thread;

/*
 * At an event stop, before an engine takes the thread. Does nothing if the registration is known,
 * or if no call can be injected.
 */
void rseq_search(struct thread *thread);
