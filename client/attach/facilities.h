/* What Linux has gained since 4.18, and that tracerd does better with: see tracerd-kernels(7). */
#pragma once

#include <stdbool.h>

struct facility {
	const char *name;
	bool (*is_there)(void); /* true also where that cannot be told */
	const char *without;
};

/* The last has no name. */
extern const struct facility facilities[];

/* Tries it in a child, which a seccomp filter may kill. */
bool facility_is_missing(const struct facility *facility);
