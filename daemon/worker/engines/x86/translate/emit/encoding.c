#include "daemon/worker/engines/x86/translate/emit/encoding.h"

#include "common/x86/operands.h"

#include <string.h>

unsigned opcode_offset(const struct block_instruction *instruction)
{
	struct x86_prefixes prefixes = {0};
	unsigned at = 0;

	while (x86_prefixes_add(&prefixes, instruction->bytes[at]) ||
	       (instruction->bytes[at] & 0xf0) == REX)
		at++;
	return at;
}

uint8_t rex_of(const struct block_instruction *instruction)
{
	unsigned at = opcode_offset(instruction);

	return at && (instruction->bytes[at - 1] & 0xf0) == REX ? instruction->bytes[at - 1] : 0;
}

bool has_prefix(const struct block_instruction *instruction, uint8_t prefix)
{
	return memchr(instruction->bytes, prefix, opcode_offset(instruction));
}

size_t rebase(const struct block_instruction *instruction, unsigned displacement_at,
	      enum x86_gpr base, int32_t displacement, uint8_t *out)
{
	unsigned at = opcode_offset(instruction), high = base >> 3;
	const uint8_t *bytes = instruction->bytes;
	uint8_t *end = mempcpy(out, bytes, at);

	if (bytes[at] == 0xc5) {
		/* The short VEX form cannot name a high base. */
		*end++ = 0xc4;
		*end++ = (bytes[at + 1] & 0x80) | 0x40 | !high << 5 | 1;
		*end++ = bytes[at + 1] & 0x7f;
		at += 2;
	} else if (bytes[at] == 0xc4 || bytes[at] == 0x62 ||
		   (bytes[at] == 0x8f && at + 2 < displacement_at)) {
		*end++ = bytes[at];
		*end++ = (bytes[at + 1] & ~0x20) | !high << 5;
		at += 2;
	} else if (rex_of(instruction)) {
		end[-1] = (end[-1] & ~REX_B) | high;
	} else if (high) {
		*end++ = REX | REX_B;
	}
	end = mempcpy(end, bytes + at, displacement_at - at);
	end[-1] = 0x80 | (end[-1] & 0x38) | (base & 7);
	end = mempcpy(end, &displacement, sizeof(displacement));
	at = displacement_at + sizeof(displacement);
	return (uint8_t *)mempcpy(end, bytes + at, instruction->length - at) - out;
}

/* ah, bh, ch and dh have no encoding beside a REX prefix, and no instruction exceeds 15 bytes. */
bool can_grow_by_rex(const struct block_instruction *instruction, unsigned displacement_at)
{
	const uint8_t *opcode = instruction->bytes + opcode_offset(instruction);
	bool byte_register = (opcode[0] < 0x40 && (opcode[0] & 5) == 0) ||
			     (opcode[0] >= 0x84 && opcode[0] <= 0x8a && opcode[0] % 2 == 0) ||
			     (opcode[0] == 0x0f && (opcode[1] == 0xb0 || opcode[1] == 0xc0));

	return rex_of(instruction) ||
	       (instruction->length < X86_MAX_LENGTH &&
		!(byte_register && instruction->bytes[displacement_at - 1] & 0x20));
}
