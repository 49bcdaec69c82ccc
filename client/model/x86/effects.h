/* Where an instruction takes its data from and where it puts the result, for following values. */
#pragma once

#include "common/x86/instruction.h"

/* Registers by number: the general ones first. A set has one bit for each. */
#define FIRST_VECTOR X86_GPR_COUNT
#define FLAGS_REGISTER (FIRST_VECTOR + 32)
#define EFFECT_REGISTERS (FLAGS_REGISTER + 1)
#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_VECTORS (REGISTER_BIT(FLAGS_REGISTER) - REGISTER_BIT(FIRST_VECTOR))

enum effect_action {
	ACT_OTHER, /* nothing is known of what it writes */
	ACT_COPY,  /* to = a, with zeros above */
	ACT_SIGN_EXTEND,
	ACT_EXCHANGE,
	ACT_SELECT, /* to = a or b, by the flags */
	ACT_SET,    /* from the flags */
	ACT_BRANCH, /* by the flags */
	ACT_JUMP,   /* to a */
	ACT_ADD, /* or any other in which each bit of a and b tells in the same bit of the result */
	ACT_ADDRESS,  /* lea: a is the base, and b the index */
	ACT_MULTIPLY, /* every bit of the result may depend on the lowest of a and b */
	ACT_AND,
	ACT_OR,
	ACT_COMPARE,
	ACT_TEST,
	ACT_SHIFT_LEFT,
	ACT_SHIFT_RIGHT,
	ACT_SHIFT_SIGNED,
	ACT_LANES,	    /* each element from the same of a and b */
	ACT_SCALAR,	    /* the first element from those of a and b; the rest is not followed */
	ACT_COMPARE_SCALAR, /* to the flags */
	ACT_MOVE_STRING,
};

enum place_type {
	AT_NOTHING,
	AT_REGISTER,
	AT_MEMORY,
	AT_CONSTANT,
};

struct effect_place {
	uint8_t type, reg, size;
	uint8_t shift; /* in bits: 8 for ah and its like */
};

/* What becomes of the stack pointer. */
enum stack_effect {
	STACK_KEPT,
	STACK_AT_ACCESS, /* it is the last access's address, plus stack_step */
	STACK_MOVED,	 /* by stack_step */
	STACK_ALIGNED,	 /* stack_step is the mask */
	STACK_GROWN,	 /* by what a register has, as in alloca */
	STACK_LOADED,
};

struct effect {
	uint8_t action, stack;
	bool saves_vectors, restores_vectors; /* as xsave and xrstor do */
	uint8_t element;		      /* in bytes */
	struct effect_place to, a, b;
	uint8_t base,
		index; /* of its memory operand, or X86_NO_GPR; a scaled index does not count */
	int32_t stack_step;
	uint64_t constant;
	uint64_t reads, writes; /* sets of registers; the first includes those of addresses */
	uint64_t addressing;
};

/* False if the bytes are no instruction. */
bool effect_decode(const uint8_t *bytes, size_t size, struct effect *effect);
