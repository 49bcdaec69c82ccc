/* What the CPU's debug registers can watch. */
#pragma once

#include <stdint.h>

#define DEBUG_REGISTERS 4
#define DEBUG_REGISTER_BYTES 8

/* A register covers 1, 2, 4 or 8 aligned bytes. This is the first such piece of a range. */
static inline unsigned debug_piece_length(uint64_t start, uint64_t length)
{
	unsigned piece = DEBUG_REGISTER_BYTES;

	while (piece > 1 && (start % piece || piece > length))
		piece /= 2;
	return piece;
}

static inline uint64_t debug_piece_count(uint64_t start, uint64_t length)
{
	uint64_t count = 0;

	while (length) {
		unsigned piece = debug_piece_length(start, length);
		uint64_t alike = piece == DEBUG_REGISTER_BYTES ? length / piece : 1;

		count += alike;
		start += alike * piece;
		length -= alike * piece;
	}
	return count;
}
