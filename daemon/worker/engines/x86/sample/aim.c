#include "daemon/worker/engines/x86/sample/aim.h"

#include <glib.h>

#define LOOK_BACK 12
#define LOOK_AHEAD 64
/* Instructions that finished behind a gather retire with it, so the timer can land past them. */
#define GATHER_SHADOW 4

bool instruction_needs_stop(const struct x86_instruction *instruction)
{
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];

		if (operand->address.segment != X86_SEGMENT_NONE ||
		    operand->mask_type != X86_MASK_NONE || operand->form == X86_FORM_GATHER ||
		    operand->form == X86_FORM_XRSTOR)
			return true;
	}
	return false;
}

static bool touches_memory(const struct x86_instruction *instruction)
{
	return instruction->operand_count && !(instruction->flags & TRACERD_INSTRUCTION_OPAQUE);
}

static struct aim aim_at(const struct x86_instruction *instruction)
{
	return (struct aim){instruction->pc, instruction_needs_stop(instruction),
			    instruction->flags & TRACERD_INSTRUCTION_REP};
}

static bool never_falls_through(const struct x86_instruction *instruction)
{
	return instruction->branch == TRACERD_BRANCH_JUMP ||
	       instruction->branch == TRACERD_BRANCH_INDIRECT_JUMP ||
	       instruction->branch == TRACERD_BRANCH_RETURN;
}

/* The nearest branch ahead that closes a loop at this pc or shortly before it. */
static bool find_loop_end(const struct code *code, uint64_t pc, struct x86_instruction *branch)
{
	for (uint64_t at = pc; code_decode(code, at, branch); at += branch->length)
		if (branch->target <= pc && branch->target >= code->start &&
		    (branch->branch == TRACERD_BRANCH_CONDITIONAL ||
		     branch->branch == TRACERD_BRANCH_JUMP))
			return true;
	return false;
}

/* Finds what most likely ran before pc. loop_end may be NULL. */
static bool step_back(const struct code *code, uint64_t pc, const struct x86_instruction *loop_end,
		      struct x86_instruction *previous)
{
	if (loop_end && loop_end->target == pc)
		return code_decode(code, loop_end->pc, previous);

	uint16_t lengths = code_lengths_before(code, pc);

	return lengths && code_decode(code, pc - g_bit_nth_msf(lengths, -1), previous) &&
	       !never_falls_through(previous) && previous->branch != TRACERD_BRANCH_SYSCALL;
}

static struct aim look_back(const struct code *code, uint64_t pc)
{
	struct x86_instruction loop_end, previous;
	bool is_in_loop = find_loop_end(code, pc, &loop_end);
	struct aim nearest = {0};

	for (unsigned i = 0; i < (nearest.pc ? GATHER_SHADOW : LOOK_BACK) &&
			     step_back(code, pc, is_in_loop ? &loop_end : NULL, &previous);
	     i++, pc = previous.pc) {
		if (previous.flags & TRACERD_INSTRUCTION_GATHER)
			return aim_at(&previous);
		if (!nearest.pc && touches_memory(&previous))
			nearest = aim_at(&previous);
	}
	return nearest;
}

static struct aim look_ahead(const struct code *code, uint64_t pc)
{
	struct x86_instruction next;

	for (unsigned i = 0; i < LOOK_AHEAD && code_decode(code, pc, &next); i++) {
		if (touches_memory(&next))
			return aim_at(&next);
		if (next.branch && next.branch != TRACERD_BRANCH_JUMP &&
		    next.branch != TRACERD_BRANCH_CONDITIONAL)
			break;
		/* A branch backwards is taken more often than not. */
		pc = next.branch == TRACERD_BRANCH_JUMP || (next.branch && next.target <= pc)
			     ? next.target
			     : pc + next.length;
	}
	return (struct aim){0};
}

struct aim aim_from(const struct code *code, uint64_t pc)
{
	struct x86_instruction here;

	if (code_decode(code, pc, &here) && x86_is_interruptible(here.flags) &&
	    touches_memory(&here))
		return aim_at(&here);

	struct aim behind = look_back(code, pc);

	return behind.pc ? behind : look_ahead(code, pc);
}
