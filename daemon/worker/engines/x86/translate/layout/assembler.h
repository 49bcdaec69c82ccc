/*
 * Writes code into the cache, and notes for every instruction where the program's state is while a
 * thread stands on it. Nothing here changes the flags or touches the stack unless its name says so.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/layout.h"

#include <glib.h>

enum point_flag {
	POINT_FLAGS_IN_AX = 1 << 0,   /* as lahf and seto left them */
	POINT_OVERFLOW_SET = 1 << 1,  /* with it: the overflow flag is back, and al is spent */
	POINT_UNPUBLISHED = 1 << 2,   /* the cursor is in the next segment; rcx has `produced` */
	POINT_INTERRUPTIBLE = 1 << 3, /* on a rep or gather whose first values are logged */
	POINT_HAS_RUN = 1 << 4,	      /* the run lacks the values from after its last instruction */
	POINT_ABORTING = 1 << 5,   /* a restartable sequence was aborted, and that is not logged */
	POINT_READS_CODE = 1 << 6, /* or other memory of the program: a fault here is ours */
	POINT_LOOKUP_MISSED = 1 << 7,
	POINT_MARKED = 1 << 8, /* a branch's mark follows the run, and `advance` covers it */
	POINT_MISSED = 1 << 9,
	POINT_BEFORE_SYSCALL = 1 << 10,
	POINT_FLAGS_IN_SLOT = 1 << 11, /* in the form of POINT_FLAGS_IN_AX */
	POINT_AFTER_CALL = 1 << 12,    /* the state is as before a direct call that has returned */
	POINT_RESULT_IN_RAX = 1 << 13, /* with it: the result is not yet in its slot */
	POINT_MASKED = 1 << 14,	       /* a direct thread has its signal mask in exit_context */
	POINT_IN_LOOP = 1 << 15,       /* the cursor is a loop's count, which its mark lacks */
};

/* Of an instruction that has run on the stage, with its results in slots.outcome. */
enum point_exchange {
	EXCHANGE_TRIED = 1, /* if the zero flag is set, the next point holds */
	EXCHANGE_DONE,	    /* those results are the native state */
};

#define BEHIND_OF_BITS 14

/* In place of a register. */
#define IN_SLOT 0xfe

/* How to get back to native state from a place in the cache. It holds until the next point. */
struct point {
	uint64_t pc;  /* native, unless pc_in says otherwise */
	uint64_t run; /* the word of the run so far, to be stored before its values; or 0 */
	uint32_t offset;
	int16_t advance;  /* what the cursor lacks to be past that run, or to be the full count */
	uint16_t spilled; /* the general registers whose native values are in their slots */
	uint8_t cursor_in, pc_in, rcx_in; /* the last two may be X86_NO_GPR */
	/* For samples: how many bytes back the access is that has just run; see emit/trail.h. */
	uint8_t behind;
	uint16_t flags;
	uint16_t behind_of : BEHIND_OF_BITS; /* the low bits of the pc for which `behind` holds */
	uint16_t exchange : 2;
};

static inline uint8_t point_behind(const struct point *point)
{
	return point->behind_of == point->pc % (1 << BEHIND_OF_BITS) ? point->behind : 0;
}

/* In point.behind: its base and index are in slots.sampled, as it has overwritten one. */
#define BEHIND_SAVED 0x80

struct assembler {
	uint8_t *memory;  /* the worker's view of offset 0 */
	uint64_t address; /* and the target's */
	uint32_t at, end;
	GArray *points;	    /* by offset */
	struct point state; /* change it freely: it is noted before the next instruction */
};

/* The state between blocks, on the way to this pc. */
struct point point_between_blocks(uint64_t pc);
const struct point *assembler_find_point(const struct assembler *a, uint32_t offset);

void asm_bytes(struct assembler *a, const void *bytes, size_t size);
#define ASM(a, ...) \
	asm_bytes(a, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
/* Bytes that are never run. */
void asm_data(struct assembler *a, const void *bytes, size_t size);
void asm_align(struct assembler *a, unsigned alignment);

struct x86_address at_slot(int32_t offset);

/* opcode has one byte, or two of which the first is 0x0f. The displacement must fit 32 bits. */
void asm_with_memory(struct assembler *a, bool wide, unsigned opcode, unsigned reg,
		     struct x86_address memory, const void *immediate, size_t immediate_size);
void asm_with_register(struct assembler *a, bool wide, unsigned opcode, unsigned reg, unsigned rm);

void asm_load(struct assembler *a, enum x86_gpr to, struct x86_address from);
void asm_store(struct assembler *a, struct x86_address to, enum x86_gpr from);
/* It takes two stores unless the value fits 32 signed bits. */
void asm_store_constant(struct assembler *a, struct x86_address to, uint64_t value);
void asm_lea(struct assembler *a, enum x86_gpr to, struct x86_address from);
void asm_move(struct assembler *a, enum x86_gpr to, enum x86_gpr from);
void asm_constant(struct assembler *a, enum x86_gpr to, uint64_t value);
/* Into rcx. */
void asm_subtract_rcx_from(struct assembler *a, enum x86_gpr gpr);

/* These keep state.spilled. A register that is spilled already is left alone. */
void asm_spill(struct assembler *a, enum x86_gpr gpr);
void asm_unspill(struct assembler *a, enum x86_gpr gpr);

/* These keep state.flags, which they replace. rax must be spilled. */
void asm_flags_to_ax(struct assembler *a);
void asm_flags_from_ax(struct assembler *a);

/* Each returns a site: where its displacement is, which asm_patch() can set as threads run. */
uint32_t asm_jump(struct assembler *a, uint32_t to);
uint32_t asm_jump_if(struct assembler *a, unsigned condition, uint32_t to);
void asm_patch(const struct assembler *a, uint32_t site, uint32_t to);

/* A jump of at most 127 bytes, by its opcode. asm_land() aims one that goes forwards at a->at. */
uint32_t asm_short_jump(struct assembler *a, uint8_t opcode, uint32_t to);
void asm_land(const struct assembler *a, uint32_t short_site);
/* Short jumps forwards. The second goes by way of rcx, which must be ours. */
uint32_t asm_jump_if_rcx_set(struct assembler *a);
uint32_t asm_jump_if_equal(struct assembler *a, enum x86_gpr gpr, uint64_t value);

#define OPCODE_JRCXZ 0xe3
#define OPCODE_JUMP_SHORT 0xeb
#define CONDITION_NOT_EQUAL 5
#define CONDITION_NOT_SIGN 9
