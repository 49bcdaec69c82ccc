/*
 * An entry's blocks form a tree. Where threads often leave a hot block early, a limb grows: a block
 * with the same first instructions, whose own code begins at that exit. The run goes on in it, so
 * that branches which go both ways do not cut runs short.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A way out of a hot block, at which a limb can grow. */
struct limb_exit {
	uint64_t pc;   /* where it leads; after an indirect branch, the commonest target so far */
	uint32_t site; /* the jump that a limb takes over; 0 if none can */
	uint32_t stub; /* the code that commits the run and leaves */
	uint8_t heat;
	uint8_t targets; /* that an indirect branch is compared with; 0 for a conditional one */
};

/* The entry's first block is one too, with no parent. */
struct limb {
	struct entry *entry;
	struct limb *next; /* of the same entry */
	const struct limb *parent;
	uint64_t first_path;
	uint8_t count, fork; /* its instructions, and how many of them are the parent's */
	uint8_t cursor, scratch;
	bool may_be_loop;
	struct limb_exit *exits; /* by instruction; NULL unless it follows a route */
	uint64_t pcs[];		 /* of its instructions, and then where it goes on */
};
