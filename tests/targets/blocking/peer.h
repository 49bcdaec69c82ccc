/* The process at the other end of every call. It is never traced, so it does all the slow work. */
#pragma once

#include "call.h"

#define STACK_FILLER 0x5a

struct table {
	int gate; /* A futex, which is 1 once the calls may begin. */
	bool hurries;
	size_t count;
	struct call calls[256];
};

/* Obeys the lines of stdin until its end. */
void peer_serve(struct table *shared, bool held);
