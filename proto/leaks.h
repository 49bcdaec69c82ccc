/* The result of a scan for leaks, as a trace has it. */
#pragma once

#include <stdint.h>

enum reach {
	REACH_NONE,	/* nothing points to it */
	REACH_INDIRECT, /* only blocks that are lost themselves do */
	REACH_POSSIBLE, /* it is reached only through a pointer to the inside of a block */
	REACH_WHOLLY,
};

/* TRACERD_NOTE_UNREACHED is an array of these, for all blocks that are not reached wholly. */
struct unreached_block {
	uint64_t start, reach;
	uint64_t leader; /* of an indirect one: the start of the block with which it was lost */
};

static inline uint64_t unreached_note_id(uint64_t scan, uint32_t piece)
{
	return scan << 32 | piece;
}
