/* A library that says where its own functions, variables and lines are. */
#pragma once

#include <stddef.h>

struct place {
	const char *name;
	const void *address;
};

struct subject {
	/* Calls back from within inner(), which is inlined into middle(), and that into outer(). */
	void (*outer)(void (*callback)(void));
	unsigned inner_line, middle_line, outer_line;
	/* Each ends with a NULL name. */
	const struct place *fields, *variables, *functions;
};

extern struct subject subject;
