/*
 * The kernel aims a signal for the whole process at its main thread, and wakes that thread's call.
 * But each ptrace stop makes a thread look for signals, so a busy sibling takes it first, and the
 * main thread sleeps on. Python's timeouts and its Ctrl-C rely on that wake. So it is handed back.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* False if the signal was certainly for one thread alone. */
bool signal_may_be_shared(const siginfo_t *signal);
/* Whether a signal may have woken the thread's call, which another thread then took. */
bool signal_was_taken_by_sibling(const struct thread *thread);
/* Whether this thread has taken a signal that would natively have gone to its main thread. */
bool signal_is_for_main_thread(const struct thread *thread, const siginfo_t *signal);

/*
 * Has the main thread stop and take the signal, if it is in a call that this would wake. It has
 * done so once its `owed_signal` is 0 again.
 */
bool signal_offer(struct thread *main_thread, const siginfo_t *signal);
void signal_withdraw_offer(struct thread *main_thread);
/* At a signal stop: gives a signal that was handed back its sender again. */
void signal_restore_sender(struct thread *thread, siginfo_t *signal);
