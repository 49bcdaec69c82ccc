/* Since when a thread has been asleep, where we have not seen its call begin. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

enum sleep_news {
	SLEEP_GOES_ON,
	SLEEP_IS_NEW,
	SLEEP_IS_OVER,
};

/* Looks at a thread that is not stopped. Says what has happened since the last look. */
enum sleep_news sleep_note(struct thread *thread);
/* Whether a stopped thread has come to this stop straight from the sleep that was noted. */
bool sleep_was_unbroken(const struct thread *thread);
/* Interrupts the thread, having made sure at the last moment that it is still asleep. */
void sleep_interrupt(struct thread *thread);
/*
 * After an unbroken sleep: when the thread's call began, or 0 if it may be a later one. A thread
 * that wakes by itself, and is stopped in its next call before that sleeps, has been switched out
 * just as often.
 */
int64_t sleep_began_call_us(const struct thread *thread, int64_t timeout_us);
/* On the monotonic clock, and never too early. *is_known says if it is more than that bound. */
int64_t sleep_began_us(const struct thread *thread, bool *is_known);
void sleep_forget(struct thread *thread);
