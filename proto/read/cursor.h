/* Walks through one chunk of records, and fills batches. */
#pragma once

#include "proto/read/decoder.h"
#include "proto/read/input.h"

/* A batch ends once it has this many, which leaves it in the first-level cache. */
#define BATCH_RECORDS 512
#define BATCH_EVENTS 64
#define RUN_MAX_RECORDS           \
	(BLOCK_MAX_INSTRUCTIONS + \
	 BLOCK_MAX_OPERANDS * (INSTRUCTION_MAX_ACCESSES + OPERAND_MAX_DATA))

struct batch {
	struct tracerd_batch public;
	const uint64_t *values, *values_end; /* of its runs; NULL if it has none */
	struct tracerd_event events[BATCH_EVENTS];
	struct tracerd_record records[BATCH_RECORDS + RUN_MAX_RECORDS];
	path_guess scratch[1 << TABLE_MAX_BITS];
};

struct cursor {
	const struct definitions *definitions;
	struct chunk_header header;
	uint64_t offset;
	bool layout_only, with_runs;

	uint64_t time, window;
	uint32_t cpu;
	bool is_done, is_tail_checked;
	const char *damage; /* what is wrong, where there is more to say than that something is */

	struct span marks, times;
	uint64_t runs_before_mark, runs_after_mark;
	uint64_t mark; /* the next one's kind */
	uint64_t lost;
	struct decoder decoder;
	uint64_t memory[];
};

/* The payload is not needed afterwards. The caller releases the cursor. */
struct cursor *cursor_open(const struct definitions *definitions, const struct chunk *chunk,
			   bool layout_only);

/*
 * Fills the batch with records of the cursor's time, or with none, and leaves the cursor at the
 * time of its next record. Events point into the cursor. False if the chunk is damaged: it never
 * jumps, as preparing for that would slow each batch.
 */
bool cursor_fill(struct cursor *cursor, struct batch *batch);
