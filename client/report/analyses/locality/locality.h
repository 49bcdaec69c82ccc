/*
 * What each instruction's accesses to each object cost, and what they would after a change. It is
 * no subcommand: summary, diff, html and the exports of profiles draw on it.
 */
#pragma once

#include "client/report/framework/analysis.h"

enum tally {
	TALLY_INSTRUCTIONS,
	TALLY_ACCESSES,
	TALLY_WRITES,
	TALLY_L1_MISSES,
	TALLY_L2_MISSES,
	TALLY_LAST_MISSES,
	TALLY_PAGE_WALKS,
	TALLY_CYCLES, /* set at the end, from the others */
	TALLIES_REPORTED,

	TALLY_CACHE_CYCLES = TALLIES_REPORTED,
	TALLY_STREAMED_CYCLES, /* the same misses, had a prefetcher seen them all coming */
	/* The same with addresses spread over all sets, as padding does; and with huge pages. */
	TALLY_PADDED_CYCLES,
	TALLY_PADDED_L1_MISSES,
	TALLY_HUGE_PAGE_WALKS,
	/* Lines that it fetched, and the 64ths of them that anyone used before the next fetch. */
	TALLY_LINES,
	TALLY_USED,
	TALLY_STRIDED, /* accesses as far from the last as that was from the one before */
	/* Long runs of one stride, and those that began just beside the start of the run before. */
	TALLY_SWEEPS,
	TALLY_SHIFTED_SWEEPS,
	TALLY_REFAULTS, /* first touches of pages that the program had, and gave back */
	TALLY_LANES,
	TALLY_ADJOINING_LANES, /* of gathers in which all lanes follow one another */
	TALLIES,
};

/* One instruction's accesses to one object or field. */
struct cost {
	const struct tracerd_instruction *instruction;
	const struct object *object;

	uint64_t at[TALLIES];
	int64_t stride; /* the latest that repeated */
};

struct locality {
	struct trace *trace;
	struct simulation *simulation; /* NULL for a trace that lacks accesses */
	struct table costs;
	struct dense latest; /* by instruction: its last struct cost */
	struct dense paths;  /* struct path_runs */
};

struct path_runs {
	const struct tracerd_block *block;
	uint64_t length, runs;
};

extern struct analysis locality_analysis;
/* Rows in the result's "costs"; 0 for all. */
extern size_t locality_rows;

/* costs.c: the totals, and the table "costs" by source line and object. */
void costs_report(struct locality *locality, json_t *result);
/* advice.c: the findings. The costs have been reported. */
void advice_report(struct locality *locality, json_t *result);
