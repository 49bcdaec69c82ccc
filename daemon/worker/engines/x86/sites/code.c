#include "daemon/worker/engines/x86/sites/code.h"

#include <Zydis/Zydis.h>

bool code_decode(const struct code *code, uint64_t pc, struct x86_instruction *instruction)
{
	uint64_t offset = pc - code->start;

	return offset < code->size && x86_decode(code->bytes + offset, code->size - offset, pc,
						 instruction) == X86_DECODED;
}

uint16_t code_lengths_before(const struct code *code, uint64_t pc)
{
	size_t end = pc - code->start;
	bool reached[sizeof(code->bytes) + X86_MAX_LENGTH] = {true};
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	uint16_t lengths = 0;

	if (end > code->size)
		return 0;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (size_t at = 0; at < end; at++) {
		if (!reached[at] && at >= X86_MAX_LENGTH)
			continue;
		if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code->bytes + at,
							      code->size - at, &instruction))) {
			/* It may be data, and code may follow. */
			reached[at + 1] = true;
			continue;
		}
		reached[at + instruction.length] = true;
		if (at + instruction.length == end)
			lengths |= 1 << instruction.length;
	}
	return lengths;
}
