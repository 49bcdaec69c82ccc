/*
 * A thread that makes many system calls goes direct: ptrace stops it at none, and it makes those
 * that will not wait from the cache (cache/direct_call.c). For anything else it rings the bell, is
 * interrupted, and stops at its calls again.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/* At the end of a call that has had its stops. */
void direct_note_call(struct guest *guest);
/* The thread is about to run in the cache. Returns whether it does so directly. */
bool direct_begin_run(struct guest *guest);
/* It has stopped, at this point or NULL. Returns whether it had rung the bell. */
bool direct_end_run(struct guest *guest, const struct point *point);
/* The registers are as before a call that the point is after. Moves them on, if it was made. */
void direct_recover_call(struct guest *guest, const struct point *point);

/* Interrupts the threads that have rung. The second looks only if some bell has been heard. */
void direct_answer(struct translator *translator);
void direct_answer_bells(struct translator *translator);
/* Takes back the threads whose calls have become few. */
void direct_poll(struct translator *translator);
/* As driver.puts_off_stop. */
bool direct_puts_off_stop(struct thread *thread);
/* Whether the call at whose entry the thread stands must wait until no sibling is direct. */
bool direct_is_in_the_way(const struct thread *thread);
