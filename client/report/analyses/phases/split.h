/* Divides a series of profiles where they change for good. */
#pragma once

#include "client/common/containers.h"

/* The busiest functions, and then the busiest objects. The first of each stands for all others. */
#define SUBJECT_KINDS 2
#define SUBJECTS_OF_A_KIND 32

struct profile {
	uint64_t start; /* the caller's */
	double accesses[SUBJECT_KINDS][SUBJECTS_OF_A_KIND];
};

/* Takes profiles of equally long times, none empty. Returns the `start`s at which phases begin. */
GArray *split_into_phases(const GArray *profiles);
