/* Counts the instructions of all threads, and passes on those that fall inside a window. */
#pragma once

#include "daemon/worker/record/recorder.h"

#define NO_WINDOW UINT64_MAX

struct windows;

/* The same callers as for the thread's recorder. */
struct thread_windows {
	struct stage stage; /* first */
	struct recorder *recorder;
	struct windows *windows;
	uint64_t window; /* the one that this thread has open, or NO_WINDOW */
	uint64_t window_id;
	bool is_in_function;
};

/* The stretch from the present position to the next edge of a window. */
struct stretch {
	uint64_t window; /* NO_WINDOW between windows */
	uint64_t length; /* UINT64_MAX if it has no end */
};

struct thread_windows *windows_of(const struct thread *owner);
struct stretch windows_stretch(const struct thread_windows *own);
/* Instructions that ran and were only counted. */
void windows_skip(struct thread_windows *own, uint64_t instructions);
void windows_set_in_function(struct thread_windows *own, bool is_in_function);
