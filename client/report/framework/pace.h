/*
 * How long a burst's instructions take natively. Bursts come at random times, and a second of one
 * phase may have a hundred times the instructions of a second of another.
 */
#pragma once

#include "client/common/containers.h"
#include "proto/tracerd.h"

/* The instructions that counting code makes dearer, among all. */
struct mix {
	uint64_t instructions, branches, indirect;
};

struct pacer {
	struct dense blocks;	/* by index: the mix of each length, or NULL */
	double paced, paced_ns; /* of earlier bursts, fading */
	unsigned untimed;	/* bursts in a row */
};

struct pace {
	double ns;    /* for one instruction; 0 if the burst is better left out */
	double doubt; /* by what share it may be off */
};

void pacer_count(struct pacer *pacer, const struct tracerd_record *run, struct mix *mix);
/* Counting code has run so many instructions in that time, just before those of the mix. */
struct pace pacer_judge(struct pacer *pacer, const struct mix *mix, uint64_t paced,
			uint64_t paced_ns);
