/* Chooses the instructions of a block: a short straight piece, or a route that was seen to run. */
#pragma once

#include "common/x86/plan.h"
#include "daemon/engines/translate/cache.h"

/* What the emitter needs of an instruction beyond what the plan has. */
struct scanned {
	struct x86_address pointer; /* of an indirect branch through memory */
	uint64_t next_pc;	    /* where the block goes on */
	bool is_predicted; /* next_pc is the likely target, if this is an indirect branch */
	bool overwrites_flags;
	uint8_t rip_displacement_at;
};

enum block_start {
	START_NONE,
	START_OF_BLOCK,
	START_OF_HOT_BLOCK,
};

/* Instructions in the order in which a thread ran them. It is only a hint. */
struct route {
	unsigned count;
	uint64_t pcs[BLOCK_MAX_INSTRUCTIONS + 1];
	uint8_t starts[BLOCK_MAX_INSTRUCTIONS + 1]; /* enum block_start */
};

struct scan {
	enum entry_kind kind;
	enum check check;
	const char *obstacle;
	bool is_syscall;       /* the block is empty, and leads to one */
	bool is_plain_syscall; /* a 64-bit one, with no prefix */
	bool is_volatile;      /* its bytes can change without a syscall; it is then contiguous */
	bool is_stamped;       /* it begins with a locked instruction */
	bool sets_fs; /* its last instruction does, and the worker must put that in the slots */
	bool has_marks;
	bool loads_sp;	 /* it sets the stack pointer otherwise than by a known step */
	bool is_hook;	 /* it begins an allocator's function */
	bool calls_only; /* it logs marks, and no run */
	uint64_t low, high;
	uint16_t gprs_used;
	unsigned guesses;
	struct x86_plan plan;
	struct scanned instructions[BLOCK_MAX_INSTRUCTIONS];
};

/* route may be NULL. The thread, which may be running, only stands for its address space. */
void scan_block(struct scan *scan, struct cache *cache, struct thread *thread,
		const struct entry *entry, const struct route *route);
/* Makes a block of one instruction. Returns false unless it can simply be copied. */
bool scan_one(struct scan *scan, struct cache *cache, struct thread *thread, uint64_t pc);

/* Whether this instruction of the block is a branch that logs a mark, if any do. */
bool scan_marks_branch(const struct scan *scan, unsigned index);

/* Two registers that are not in this set, for the cursor and for scratch. False if there are none.
 */
bool choose_registers(uint16_t used, enum x86_gpr *cursor, enum x86_gpr *scratch);
