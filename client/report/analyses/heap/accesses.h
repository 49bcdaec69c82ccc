/* Checks each access against the heap's blocks, and adds what is wrong to the findings. */
#pragma once

#include "client/report/analyses/heap/leaks.h"
#include "client/report/analyses/heap/unwritten/unwritten.h"

struct checker {
	struct findings *findings;
	/* These hear of the records too, in step with the heap and the calls. Both may be NULL. */
	struct unwritten *unwritten;
	struct leaks *leaks;

	bool has_string_reads; /* the trace says what string routines read */
	struct fine_bytes *fine;
	struct dense threads;
	GArray *candidates;
};

void checker_init(struct checker *checker, struct program *program);
/* Follows the events too. Unless is_selected, the accesses are not checked. */
void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected);
void checker_finish(struct checker *checker);
