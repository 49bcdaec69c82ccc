/*
 * Follows bytes that were never written through memory and registers, and reports the branches,
 * addresses and system calls that depend on them. It takes the records before the heap and the
 * calls do.
 */
#pragma once

#include "client/model/findings/findings.h"

struct unwritten;

/* It lives in the scope. */
struct unwritten *unwritten_new(struct findings *findings);
/* What a batch that is not selected does is followed, and never reported. */
void unwritten_begin_batch(struct unwritten *unwritten, const struct tracerd_batch *batch,
			   bool is_selected);
/* The accesses come after the run's record, and before `end`. */
void unwritten_take_run(struct unwritten *unwritten, const struct tracerd_record *run,
			const struct tracerd_record *end);
void unwritten_take_event(struct unwritten *unwritten, const struct tracerd_batch *batch,
			  const struct tracerd_record *event);
/* Adds the findings. */
void unwritten_finish(struct unwritten *unwritten);
/* It has given up, as the kernel writes at times that no trace shows. */
bool unwritten_is_blind(const struct unwritten *unwritten);
