/* Chooses the instructions of a block: the likely path from a pc, through jumps and calls. */
#pragma once

#include "common/x86/plan.h"
#include "daemon/engines/translate/cache.h"

/* What the emitter needs of an instruction beyond what the plan has. */
struct scanned {
	struct x86_address pointer; /* of an indirect branch through memory */
	uint64_t next_pc;	    /* where the block goes on */
	uint8_t rip_displacement_at;
};

struct scan {
	enum entry_kind kind;
	const char *obstacle;
	bool is_syscall;  /* the block is empty, and leads to one */
	bool is_volatile; /* its bytes can change without a syscall; it is then contiguous */
	bool has_marks;
	uint64_t low, high;
	uint16_t gprs_used;
	struct x86_plan plan;
	struct scanned instructions[BLOCK_MAX_INSTRUCTIONS];
};

void scan_block(struct scan *scan, struct cache *cache, struct thread *thread,
		const struct entry *entry);
/* Makes a block of one instruction. Returns false unless it can simply be copied. */
bool scan_one(struct scan *scan, struct thread *thread, uint64_t pc);

/* Two registers that are not in this set, for the cursor and for scratch. False if there are none.
 */
bool choose_registers(uint16_t used, enum x86_gpr *cursor, enum x86_gpr *scratch);
