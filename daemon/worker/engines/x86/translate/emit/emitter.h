/* Turns a block's instructions, one after another, into code that runs and logs them. */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/cache.h"
#include "daemon/worker/engines/x86/translate/plan/plan.h"

struct emitter {
	struct cache *cache;
	struct assembler *a;
	struct writer *writer;
	enum x86_gpr cursor, scratch;

	const struct plan *plan;
	uint64_t first_path;
	unsigned done;	    /* instructions */
	unsigned committed; /* of those, how many the ring has */
	int32_t advanced;   /* how far the cursor has moved since the run began */
	bool scratch_known;
	uint16_t trail_gprs; /* the trail ends if one of these is written */
	uint64_t scratch_value;
};

/* Moves the cursor and scratch from their usual registers to ones that the code does not use. */
void emitter_borrow_registers(struct emitter *e, enum x86_gpr cursor, enum x86_gpr scratch);
/* Moves them back. The value in scratch goes along. */
void emitter_return_registers(struct emitter *e);
bool emitter_has_usual_registers(const struct emitter *e);

void emitter_start_run(struct emitter *e, const struct plan *plan);
static inline struct x86_address at_cursor(const struct emitter *e, int32_t distance)
{
	return x86_based(e->cursor, distance);
}

static inline const struct step *next_step(const struct emitter *e)
{
	return &e->plan->steps[e->done];
}

/* Where the run's value of this number goes. */
static inline struct x86_address at_value(const struct emitter *e, unsigned number)
{
	return at_cursor(e, (int32_t)(1 + number) * WORD - e->advanced);
}

static inline const struct block_operand *next_operands(const struct emitter *e)
{
	return e->plan->scan->plan.block.operands +
	       (e->done ? next_step(e)[-1].instruction->operands_end : 0);
}

/* Logs the values that the next instruction needs before it runs, or those after. */
void emit_values(struct emitter *e, bool after);
/* The next instruction, which is no branch. */
void emit_plain(struct emitter *e);
/* Counts the next instruction as done, with the thread on its way to this pc. */
void emitter_advance(struct emitter *e, uint64_t pc);
/* Makes the ring hold the run up to this many instructions. More may follow. */
void emit_commit(struct emitter *e, unsigned instructions);

/* Runs the next instruction, a conditional branch. Returns the site of its jump. */
uint32_t emit_conditional(struct emitter *e);
/* Pushes the native return address of the next instruction, a call. */
void emit_push_return_address(struct emitter *e, bool keep_scratch);
/* Runs the next instruction, an indirect branch, but for the jump. Leaves the target in scratch. */
void emit_indirect_target(struct emitter *e);
/* Logs the mark of the next instruction, a branch with its target in scratch if it is indirect. */
void emit_branch_mark(struct emitter *e);
/* Logs that --function begins here. It comes before the run. */
void emit_function_mark(struct emitter *e);
