/*
 * Decides all about a block's code before any is written: what is logged where, which registers are
 * ours, and how far the log has got at each instruction. A plan is plain data.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/scan/scan.h"

/* Some of the likely ones, of which each call has one. */
#define MAX_SUCCESSORS 8

struct step {
	const struct block_instruction *instruction;
	const struct scanned *scanned;
	uint8_t first_value, values_end; /* those that are logged, of the scan's */

	/* Once it has run: the native pc, and how far the cursor is past the run's start. */
	uint64_t next_pc; /* 0 after an indirect branch that leaves the block */
	int32_t length;

	bool has_mark;
	enum mark mark;
	int32_t mark_at; /* from the run's start */

	bool tests_budget; /* before it */
	/* For a conditional branch. */
	uint64_t exit_pc;
	bool is_inverted;   /* the block goes on where it is taken */
	bool commits_first; /* so that it can be linked straight to the next block */
};

struct plan {
	const struct scan *scan;
	enum x86_gpr cursor, scratch;
	bool logs_runs;
	bool counts;	   /* instructions, in the cursor */
	bool tests_cursor; /* at its entry */
	unsigned count;
	struct step steps[BLOCK_MAX_INSTRUCTIONS];

	/* Blocks that are worth translating before they are needed, the likeliest first. */
	unsigned successor_count;
	struct successor {
		uint64_t pc;
		bool with_landing; /* it is reached by an indirect branch */
	} successors[MAX_SUCCESSORS];
};

/* The scan must outlive the plan. */
void plan_block(struct plan *plan, const struct scan *scan);
/* Whether the block leads back to its start, and all later runs follow from two. */
bool plan_is_strided_loop(const struct plan *plan);
/* The plan of such a loop's later rounds. */
void plan_counted_rounds(struct plan *rounds, const struct plan *plan);
/* Whether a jump from the block may pass over the test at this pc's entry. */
bool plan_may_skip_test(const struct plan *plan, uint64_t pc);
