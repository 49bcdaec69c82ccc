/* The counters of `counts`: tally.c fills them, and result.c reports them. */
#pragma once

#include "client/report/framework/analysis.h"

#define MAX_LANES 16

/* By record kind up to TRACERD_FLUSH; TRACERD_INSTR counts instructions. */
enum counter {
	COUNTER_READ_BYTES = TRACERD_FLUSH + 1,
	COUNTER_WRITE_BYTES,
	COUNTER_SYSCALLS,
	COUNTER_SIGNALS,
	COUNTER_SAMPLES,
	COUNTER_WATCH_HITS,
	COUNTER_LOST,
	COUNTERS,
};

struct tally {
	uint64_t of[COUNTERS];
	uint64_t batches;
};

struct window_tally {
	uint64_t window;
	struct tally tally;
};

struct syscall_tally {
	uint32_t number, is_i386;
	uint64_t calls;
};

struct thread_tally {
	struct tally tally;
	char name[16];
};

struct runs {
	uint64_t count;
	uint64_t lanes, lines; /* of a gather or scatter, over all runs */
};

struct instruction_tally {
	const struct tracerd_instruction *instruction; /* NULL if it never ran */
	struct runs runs;
};

struct counts {
	struct trace *trace;
	struct dense threads;	   /* struct thread_tally */
	struct dense instructions; /* struct instruction_tally */
	struct table windows, syscalls;
	/* Gathers and scatters by their active lanes, and by their cache lines, from 1. */
	uint64_t by_lanes[MAX_LANES + 1], by_lines[2 * MAX_LANES + 1];

	/* What is not yet added to the above. It is all of one thread and window. */
	uint32_t thread;
	uint64_t window;
	struct tally pending;
	struct dense block_runs; /* uint64_t *: for each length of a block, its runs */
	GArray *paths;		 /* struct tracerd_record: the runs that are not 0 there */
};

void *counts_start(struct trace *trace, GError **error);
bool counts_consume(void *state, const struct tracerd_batch *batch, GError **error);
void counts_absorb(void *state, void *other);
void counts_scale(void *state, struct scaler *scaler);
/* Adds what is pending to the totals. */
void counts_settle(struct counts *counts);
