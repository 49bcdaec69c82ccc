/*
 * How to learn what an instruction reads and writes. A second look at memory could find another
 * thread's store there. So the data comes from a register, or goes through a private copy, the
 * stage.
 */
#pragma once

#include "common/x86/plan.h"

/* fxsave needs the most. */
#define X86_STAGE_BYTES 512

enum x86_data_method {
	X86_DATA_UNKNOWN,
	X86_DATA_IN_REGISTER,
	X86_DATA_IN_TARGET,    /* of an indirect branch */
	X86_DATA_STAGED_READ,  /* copy it, and run the instruction on the copy */
	X86_DATA_STAGED_WRITE, /* run it on the stage, and then again on memory */
	X86_DATA_COPIED,       /* a movs, which can go by way of rax */
	X86_DATA_EXCHANGE,     /* run it on a copy, and put that back if memory is unchanged */
};

struct x86_data {
	uint8_t method;
	uint8_t stage_offset;
	bool needs_alignment; /* to 16 bytes, or it faults */
	/* The instruction with the operand gs:[32 bits at displacement_at]. */
	uint8_t length, displacement_at, bytes[X86_MAX_LENGTH];
};

/*
 * Gives the plan's last instruction the values for its data, and says how to get those whose source
 * is X86_SOURCE_DATA. Returns false, and changes nothing, if the block would have over `room`
 * values.
 */
bool x86_plan_add_data(struct x86_plan *plan, const struct x86_instruction *instruction,
		       unsigned room, struct x86_data *data);
