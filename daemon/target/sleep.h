/* Since when a thread has been asleep, where we have not seen its call begin. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread;

struct sleep {
	uint64_t switches;   /* how often it had gone to sleep, or stopped */
	int64_t noted_us;    /* 0 if nothing is known */
	int64_t last_ran_us; /* on the scheduler's clock of that CPU; 0 if the kernel does not tell
			      */
	int cpu;
	bool is_over; /* at the last look */
};

/* Looks at a thread that is not stopped. Returns whether it has run since the last look. */
bool sleep_note(struct thread *thread);
/* Whether a stopped thread has come to this stop straight from the sleep that was noted. */
bool sleep_was_unbroken(const struct thread *thread);
/* On the monotonic clock, and never too early. */
int64_t sleep_began_us(const struct thread *thread);
