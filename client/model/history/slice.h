/* Follows a bad pointer back through a thread's last instructions, to the loads that it came from.
 */
#pragma once

#include "client/model/program.h"
#include "client/model/x86/effects.h"

#define SLICE_LOADS 12

/* Accesses are known by their number among their thread's reads and writes. */
struct slice_load {
	uint64_t address, number;
	int parent;	/* the load of the copy that was made of this one's value, or -1 */
	uint64_t store; /* the number of the thread's own write there that was followed, or 0 */
	bool is_spill;	/* that was a push */
};

struct slice {
	unsigned count;
	struct slice_load loads[SLICE_LOADS];
};

/* A thread's latest instructions, each followed by its accesses. */
struct last_records {
	const struct tracerd_record *records;
	size_t count;
	uint64_t accesses; /* the number of the last */
};

/* `fault` is NULL if the last instruction has jumped to nowhere. sp is the stack pointer at the
 * fault. */
void slice_find(struct slice *slice, struct last_records last, const struct effect *fault,
		bool is_return, uint64_t sp);
