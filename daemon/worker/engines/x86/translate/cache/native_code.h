/*
 * Read-only code can still change, by another process's patch or by a write to its file, and the
 * kernel tells nobody. So blocks are made from copies of its pages, which are compared again
 * whenever the program may have heard of a change.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* What the translator knows of a region, in its engine_flags. */
enum region_flag {
	REGION_PATCHED = 1 << 0,    /* its code has changed without a call of the program's */
	REGION_UNREADABLE = 1 << 1, /* a thread has faulted on reading its code */
	REGION_SEARCHED = 1 << 2,   /* for the handlers of restartable sequences */
	REGION_HAS_HANDLERS = 1 << 3,
};

struct native_code {
	GHashTable *pages;		   /* an address table */
	int64_t credit_us, credited_at_us; /* comparing takes a small share of the time */
};

/* How much of the credit a comparison may use. */
enum urgency {
	URGENCY_LOW,	 /* nothing has happened */
	URGENCY_NORMAL,	 /* the program has communicated */
	URGENCY_HIGH,	 /* it has waited for something, or got a signal */
	URGENCY_CERTAIN, /* it has made calls unseen; whatever the credit */
};

/* As space_read(). */
size_t native_code_read(struct native_code *code, const struct space *space, uint64_t address,
			uint8_t *out, size_t size);
/* Marks the regions that have changed as patched, and has their code forgotten. */
void native_code_compare(struct native_code *code, struct space *space, enum urgency urgency);
