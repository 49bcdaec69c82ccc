/*
 * What is unwritten in an instruction's result. A trace has no data, so whatever a value could have
 * decided counts as written: x & y, say, unless both are unwritten.
 */
#pragma once

#include "client/model/x86/effects.h"

struct taint {
	uint64_t mask; /* by bit in a general register or the flags; by byte in a vector */
	uint32_t origin;
	uint8_t zeros; /* in so many bytes, the written bits are all 0 */
};

/* Between a mask by byte and one by bit. A byte is unwritten only if all of it is. */
uint64_t bits_of_bytes(uint64_t bytes);
uint64_t bytes_of_bits(uint64_t bits);

/* Whether its operands and result are taken by byte. */
bool effect_is_by_byte(const struct effect *effect);

struct outcome {
	struct taint result, flags;
};

/* From the effect's two sources, and the flags before it. */
struct outcome taint_apply(const struct effect *effect, struct taint a, struct taint b,
			   struct taint flags);
