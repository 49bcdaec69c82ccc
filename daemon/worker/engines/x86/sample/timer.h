/*
 * Sampling by the task clock. A tick only says where the thread spends its time. A breakpoint then
 * catches the next run of the instruction that most likely took it, with the registers before it
 * runs, so each address is one that the program really touches.
 */
#pragma once

#include "daemon/worker/engines/x86/sample/breakpoint.h"

struct timer_totals {
	uint64_t ticks;
	uint64_t missed; /* ticks near an access that gave no sample */
};

struct timer;

/* The buffer's owner is the thread's task clock. */
struct timer *timer_new(struct perf_buffer *buffer, struct timer_totals *totals);
/* Switches its breakpoints off. */
void timer_halt(struct timer *timer);
/* Records what is still pending. */
void timer_free(struct timer *timer);

void timer_take(struct timer *timer, const struct perf_sample *sample);
/* The thread has run on since its last sample. */
void timer_note_progress(struct timer *timer);
/* The thread is at a ptrace stop, and the collector has been drained. */
void timer_note_stop(struct timer *timer);
/* After a drain: sets the next breakpoint, or stops the thread, if either is due. */
void timer_act(struct timer *timer);
