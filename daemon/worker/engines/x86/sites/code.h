/* The code around a pc, and where its instructions begin. */
#pragma once

#include "common/x86/instruction.h"

#define CODE_BEFORE 256
#define CODE_AFTER 256

struct code {
	uint64_t start;
	size_t size;
	uint32_t mapping; /* id */
	bool is_constant; /* else the program may have rewritten it since the sample */
	uint8_t bytes[CODE_BEFORE + CODE_AFTER];
};

/* False if no whole, valid instruction is there. */
bool code_decode(const struct code *code, uint64_t pc, struct x86_instruction *instruction);

/*
 * The lengths that the instruction which ends at pc can have, as a set of bits. x86 cannot be
 * decoded backwards, but one of any 15 bytes in a row begins an instruction, and decoding forwards
 * from the others soon falls into step. So there is nearly always just one, and that is the truth.
 */
uint16_t code_lengths_before(const struct code *code, uint64_t pc);
