/* From an address that is only partly known to the variable or pointee that it lies in. */
#pragma once

#include "client/symbols/x86/machine.h"

struct location {
	const struct pointee *pointee; /* NULL if there is none */
	bool is_many;
	struct part part; /* its type is NULL if the address does not tell */
};

/* as_type: a structure that only a function's own pointer leads to is known by its type. */
struct location location_of(const struct machine *machine, struct value address, bool as_type);
/* Where the word there leads, or NULL. */
const struct pointee *location_follow(struct location location);
/* Of a placement's base, plus its offset. */
struct value placement_address(const struct machine *machine, const struct placement *placement);
/* That of a piece of a variable. */
struct location location_in(const struct pointee *pointee, int64_t offset, uint64_t stride);
/* A variable whose address the word at this address in the frame is; or NULL. */
const struct pointee *variable_pointed_from(const struct machine *machine, struct value address);
