/* What a function's code and DWARF tell of the memory that it uses. A module may be NULL. */
#pragma once

#include "client/symbols/data/pointees.h"

struct operand_reading {
	const struct pointee *pointee; /* may be NULL in thread-local data */
	const char *suffix;	       /* of the field; "" if that is not known */
	bool is_many;
	bool is_in_frame; /* it is one of the function's own variables */
	bool is_thread_local;
	bool is_only_access; /* the instruction does not also push or pop */
};

enum operand_role {
	OPERAND_OWN, /* the instruction's memory operand */
	/* Of a call to one of the C library's string and memory routines. */
	OPERAND_READ_BY_CALLEE,
	OPERAND_WRITTEN_BY_CALLEE,
	OPERAND_ROLES,
};

/* What that operand of the instruction at pc refers to, or NULL. */
const struct operand_reading *module_read_operand(struct module *module, uint64_t pc,
						  enum operand_role role);

/* How a function gets a new block from a call, or hands it to its own caller. */
struct handover {
	bool happens;
	uint8_t argument; /* from 1: the pointer is stored where this points; 0: it is returned */
	int64_t offset;	  /* from the argument */
};

struct block_reading {
	const struct pointee *pointee; /* by the variable or member that gets it; or NULL */
	bool is_shifted;	       /* that points to a later byte than the call gave */
	struct handover onward;
};

/* Follows a block from the call that returns to this pc. */
struct block_reading module_follow_block(struct module *module, uint64_t return_pc,
					 struct handover given);
