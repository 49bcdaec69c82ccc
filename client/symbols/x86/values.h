/* What can be told of a register's value from the code alone, and the arithmetic on that. */
#pragma once

#include "client/symbols/data/pointees.h"

enum value_kind {
	VALUE_NUMBER, /* or a pointer of which nothing is known */
	VALUE_POINTER,
	VALUE_GLOBAL,	     /* an address in the file */
	VALUE_THREAD,	     /* from the thread pointer */
	VALUE_FRAME,	     /* from the stack pointer before the call */
	VALUE_ALIGNED_FRAME, /* from where the function has aligned its stack pointer */
	/* A pointer less another. Loops over two arrays add it to the second, to reach the first.
	 */
	VALUE_DIFFERENCE,
};

/* It is where its kind begins, plus the offset, plus any multiple of the stride. */
struct value {
	const struct pointee *pointee; /* of a pointer; of a difference if it is known */
	int64_t offset;
	uint64_t stride;
	uint8_t kind;
	uint8_t argument; /* it is this argument, from 1, plus the offset; or 0 */
	bool is_sought;	  /* it may be the block that is being followed, plus the offset */
};

#define UNKNOWN_VALUE ((struct value){.stride = 1})
#define CONSTANT_VALUE(number) ((struct value){.offset = (int64_t)(number)})

static inline bool value_is_in_frame(struct value value)
{
	return value.kind == VALUE_FRAME || value.kind == VALUE_ALIGNED_FRAME;
}

bool values_are_equal(struct value a, struct value b);
struct value value_add(struct value a, struct value b);
struct value value_subtract(struct value a, struct value b);
struct value value_multiply(struct value a, struct value b);
struct value value_mask(struct value a, int64_t mask);
/* As much of it as survives in 32 bits. */
struct value value_narrow(struct value a);
/* What holds for both. */
struct value value_merge(struct value a, struct value b);
/* DWARF says that it points this far into that pointee. Returns the better of the two. */
struct value value_declare(struct value value, const struct pointee *pointee, int64_t offset);
