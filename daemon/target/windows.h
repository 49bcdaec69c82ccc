/* Counts the instructions of all threads, and says which of them fall inside a window. */
#pragma once

#include "proto/request.h"

#define NO_WINDOW UINT64_MAX

struct windows {
	bool in_use; /* if not, everything is recorded and nothing is counted */
	uint64_t first, length, gap, max_records;
	bool by_function; /* besides, a thread must be inside --function */
	_Atomic uint64_t stays;

	GMutex lock;
	/* Read and write these under the lock. */
	uint64_t position; /* instructions so far, recorded or not */
	uint64_t records;
};

/* The stretch from the present position to the next edge of a window. */
struct stretch {
	uint64_t window; /* NO_WINDOW between windows */
	uint64_t length; /* UINT64_MAX if it has no end */
};

void windows_init(struct windows *windows, const struct request *request);
void windows_clear(struct windows *windows);

struct stretch windows_stretch_locked(const struct windows *windows);
struct stretch windows_stretch(struct windows *windows);
/* Whether the last window has closed. */
bool windows_are_over(struct windows *windows);
