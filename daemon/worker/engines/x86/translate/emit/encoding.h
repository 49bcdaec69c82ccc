/* The bytes of a native instruction: its prefixes, and what must change for it to run elsewhere. */
#pragma once

#include "common/x86/instruction.h"

#define REX 0x40
#define REX_W 0x08
#define REX_R 0x04
#define REX_B 0x01
#define PREFIX_ADDRESS_SIZE 0x67

/* Where the opcode or the VEX, EVEX or XOP prefix is. */
unsigned opcode_offset(const struct block_instruction *instruction);
/* 0 if there is none just before the opcode, as only that one counts. */
uint8_t rex_of(const struct block_instruction *instruction);
bool has_prefix(const struct block_instruction *instruction, uint8_t prefix);

/* Gives a rip-relative operand a base register in place of rip. Returns the new length. */
size_t rebase(const struct block_instruction *instruction, unsigned displacement_at,
	      enum x86_gpr base, int32_t displacement, uint8_t *out);
/* Whether that base may be one of r8 to r15. */
bool can_grow_by_rex(const struct block_instruction *instruction, unsigned displacement_at);
