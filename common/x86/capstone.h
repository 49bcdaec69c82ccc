/* Shared by the parts of the Capstone decoder. */
#pragma once

#include "common/x86/operands.h"

#include <capstone/capstone.h>

struct capstone_decoded {
	x86_insn id;
	cs_x86 detail;
	/* Read from the bytes: Capstone loses some prefixes, depending on their order. */
	struct x86_prefixes prefixes;
	const uint8_t *opcode; /* after the legacy prefixes and REX */
	bool rex_w;
	bool ends_in_selector; /* the last legacy prefix is 66, f2 or f3 */
};

/* By opcode: Capstone gives movsd and cmpsd the ids of the SSE instructions. */
static inline bool capstone_is_string(const struct capstone_decoded *decoded)
{
	uint8_t opcode = *decoded->opcode;

	return (opcode >= 0x6c && opcode <= 0x6f) || (opcode >= 0xa4 && opcode <= 0xa7) ||
	       (opcode >= 0xaa && opcode <= 0xaf);
}

/* Returns false for an instruction that Capstone rejects or is known to misread. */
bool capstone_print(const uint8_t *bytes, size_t size, uint64_t pc, char **out);

void capstone_add_operands(const struct capstone_decoded *decoded, struct x86_instruction *out);
