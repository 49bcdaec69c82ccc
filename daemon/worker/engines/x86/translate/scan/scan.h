/*
 * Chooses the instructions of a block: a short straight piece, or a route that was seen to run. It
 * knows the program only through a struct source.
 */
#pragma once

#include "common/x86/data.h"
#include "daemon/worker/engines/x86/translate/layout/layout.h"

/* One executable mapping. */
struct code_range {
	uint64_t start, end;
	uint32_t mapping; /* its id in the trace */
	bool is_volatile; /* its bytes can change without a syscall */
	bool is_readable; /* by the program itself */
};

struct source {
	/* False if nothing executable is there. */
	bool (*find)(const struct source *source, uint64_t pc, struct code_range *range);
	size_t (*read)(const struct source *source, const struct code_range *range,
		       uint64_t address, uint8_t *out, size_t size);
	/* Whether something must happen just before this pc, so that no block runs through it. */
	bool (*is_boundary)(const struct source *source, uint64_t pc);
	/* Is shown each instruction of a block. */
	void (*notice)(const struct source *source, const struct x86_instruction *instruction);
	bool (*must_inspect)(const struct source *source,
			     const struct x86_instruction *instruction);
};

enum block_start {
	START_NONE,
	START_OF_BLOCK,
	START_OF_HOT_BLOCK,
};

/* Instructions in the order in which a thread ran them. It is only a hint. */
struct route {
	unsigned count;
	unsigned fork;	/* so many are another block's too, and have their code there */
	bool is_closed; /* the last is only where the block is to lead */
	uint64_t pcs[BLOCK_MAX_INSTRUCTIONS + 1];
	uint8_t starts[BLOCK_MAX_INSTRUCTIONS + 1]; /* enum block_start */
};

/* Which block is wanted, and what it is to log. */
struct block_order {
	uint64_t pc;
	enum flavour flavour;
	const struct route *route; /* or NULL */
	bool marks_branches;	   /* a branch that has a mark then ends its block */
	bool hooks_returns;	   /* for --allocations */
	bool calls_only;	   /* it logs marks, and no run */
	bool tests_links;	   /* of watches; a store then ends its block */
	bool logs_data;
	bool is_function_entry;
	union hook hook; /* the hooked function that begins at pc */
};

/* What later steps need of an instruction beyond what `block` has. */
struct scanned {
	struct x86_address pointer; /* its first operand's */
	uint64_t next_pc;	    /* where the block goes on */
	bool is_predicted; /* next_pc is the likely target, if this is an indirect branch */
	bool overwrites_flags;
	uint8_t rip_displacement_at;
	uint16_t gprs_written;
	bool touches_memory, has_one_address; /* which follows from general registers alone */
	struct x86_data data;
};

struct scan {
	struct block_order order;
	enum entry_kind kind;
	enum check check;
	const char *obstacle;
	bool is_plain_syscall; /* an empty block leads to a syscall: a 64-bit one */
	bool is_volatile;      /* it is then contiguous */
	bool is_stamped;       /* it begins with a locked instruction */
	bool sets_fs;  /* its last instruction does, and the worker must put that in the slots */
	bool loads_sp; /* it sets the stack pointer otherwise than by a known step */
	uint64_t low, high; /* of the instructions before any in another mapping */
	bool has_left;	    /* its first mapping */
	uint16_t gprs_used; /* from the fork on */
	unsigned guesses;
	struct x86_plan plan;
	struct scanned instructions[BLOCK_MAX_INSTRUCTIONS];
};

static inline unsigned scan_fork(const struct scan *scan)
{
	return scan->order.route ? scan->order.route->fork : 0;
}

void scan_block(struct scan *scan, const struct source *source, const struct block_order *order);
/* Makes a block of one instruction. Returns false unless it can simply be copied. */
bool scan_one(struct scan *scan, const struct source *source, const struct block_order *order);

/* Two registers outside this set, for the cursor and for scratch. False if there are none. */
bool choose_registers(uint16_t used, enum x86_gpr *cursor, enum x86_gpr *scratch);
