/* Checks each access against the heap's blocks, and adds what is wrong to the findings. */
#pragma once

#include "client/model/findings/findings.h"

struct checker {
	struct findings *findings;
	uint64_t allocations, frees;
	struct dense memos, threads;
	GArray *candidates;
};

void checker_init(struct checker *checker, struct program *program);
/* Follows the events too. Unless is_selected, the accesses are not checked. */
void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected);
void checker_finish(struct checker *checker);
