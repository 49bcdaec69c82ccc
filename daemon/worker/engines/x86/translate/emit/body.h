/* Writes a block's instructions, and the ways out from among them. */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

enum exit_kind {
	EXIT_LINK,
	EXIT_DOORBELL,
	EXIT_LOOKUP, /* of an indirect branch's target */
};

/* Jumps out of the block that must first commit the run, or give back the registers. */
struct side_exits {
	unsigned count;
	struct side_exit {
		uint32_t site;
		enum exit_kind kind;
		struct point state;
		struct emitter emitter;
	} at[BLOCK_MAX_INSTRUCTIONS + 1];
};

/* The next instruction, whose values are logged. */
void emit_instruction(struct emitter *e, struct side_exits *exits);
/* All that are left, with their values. */
void emit_instructions(struct emitter *e, struct side_exits *exits);
/* Goes on only if an indirect branch has this target. Returns the site of the jump for others. */
uint32_t emit_prediction(struct emitter *e, uint64_t target);
/* Ends the run, and leaves the registers as they are between blocks. */
void emit_end_of_run(struct emitter *e);
/* Goes to the block that follows the last instruction. */
void emit_last_exit(struct emitter *e);
/* Notes in `growable`, unless it is NULL, those at which a limb can grow. */
void emit_side_exits(struct side_exits *exits, struct limb_exit *growable);

/* From a loop's count back to the cursor, which is then past the loop's mark. */
void emit_end_of_count(struct assembler *a);
