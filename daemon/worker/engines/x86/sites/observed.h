/* Records an instruction with accesses that were seen, where they do not follow from registers. */
#pragma once

#include "common/x86/instruction.h"
#include "daemon/worker/record/recorder.h"

#define OBSERVED_MAX_ACCESSES 4

struct observed {
	unsigned count;
	struct tracerd_record accesses[OBSERVED_MAX_ACCESSES]; /* kind, address and size */
};

/* Remembers the block that one instruction last needed. Start from all zeros. */
struct observed_block {
	uint64_t path;
	uint32_t kinds;
};

void observed_record(struct recorder *recorder, const struct x86_instruction *instruction,
		     uint32_t mapping, const struct observed *observed,
		     struct observed_block *block);
