/*
 * A watchpoint traps after the access, with the registers that the instruction has left behind. A
 * candidate is an instruction that may have been the one, prepared for working back from those.
 */
#pragma once

#include "daemon/worker/engines/x86/sites/code.h"
#include "daemon/worker/engines/x86/sites/observed.h"
#include "daemon/worker/observers/watches.h"

#include <sys/user.h>

/* Where the bytes that an instruction moved can still be found afterwards. */
struct value_source {
	enum {
		VALUE_UNKNOWN,
		VALUE_CONSTANT,
		VALUE_REGISTER,
		VALUE_CMPXCHG
	} kind;
	uint8_t gpr, shift;
	uint64_t constant;
};

struct candidate {
	uint32_t mapping;
	struct observed_block block;
	bool is_string, is_constant;
	struct value_source value;
	struct x86_instruction instruction;
};

/* NULL unless an instruction that touches memory is there. Free it with g_free(). */
struct candidate *candidate_new(const struct code *code, uint64_t pc);

enum match {
	MATCH_NONE,
	/* It has overwritten a register of its address, or has lanes. It gets the whole piece. */
	MATCH_POSSIBLE,
	MATCH_CERTAIN,
};

/* Whether it touched the piece that trapped. Sets *observed to its accesses to any of the list. */
enum match candidate_match(const struct candidate *candidate, const struct user_regs_struct *after,
			   const struct watch_range *piece, const struct watch_list *list,
			   struct observed *observed);

/* What its access read or wrote, if that is at most 8 bytes and the registers tell. */
bool candidate_value(const struct candidate *candidate, const struct user_regs_struct *after,
		     const struct tracerd_record *access, uint64_t *value);
