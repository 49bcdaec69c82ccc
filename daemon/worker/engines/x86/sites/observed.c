#include "daemon/worker/engines/x86/sites/observed.h"

#include <string.h>

static uint64_t define(struct writer *writer, const struct x86_instruction *instruction,
		       uint32_t mapping, const struct observed *observed)
{
	struct block block = {.mapping = mapping, .count = 1};

	block.instructions[0] = (struct block_instruction){
		.pc = instruction->pc,
		.target = instruction->target,
		.branch = instruction->branch,
		.flags = instruction->flags & ~TRACERD_INSTRUCTION_OPAQUE,
		.length = instruction->length,
		.operands_end = observed->count,
		.values_end = 2 * observed->count,
	};
	memcpy(block.instructions[0].bytes, instruction->bytes, instruction->length);
	for (unsigned i = 0; i < observed->count; i++)
		block.operands[i] = (struct block_operand){
			.kind = observed->accesses[i].kind,
			.shape = SHAPE_RANGE,
			.base = 2 * i,
			.extra = 2 * i + 1,
		};
	return writer_define_block(writer, &block);
}

void observed_record(struct recorder *recorder, const struct x86_instruction *instruction,
		     uint32_t mapping, const struct observed *observed,
		     struct observed_block *block)
{
	uint64_t run[1 + 2 * OBSERVED_MAX_ACCESSES];
	uint32_t kinds = 0;

	for (unsigned i = 0; i < observed->count; i++) {
		kinds = kinds << 8 | observed->accesses[i].kind;
		run[1 + 2 * i] = observed->accesses[i].address;
		run[2 + 2 * i] = observed->accesses[i].size;
	}
	if (!block->path || block->kinds != kinds)
		*block = (struct observed_block){
			define(recorder->writer, instruction, mapping, observed), kinds};
	run[0] = run_word(block->path, 2 * observed->count);
	recorder_append(recorder, run, 1 + 2 * observed->count);
}
