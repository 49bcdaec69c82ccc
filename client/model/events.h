/* Keeps the program current, from the events of its trace in merged order. */
#pragma once

#include "client/model/program.h"

static inline bool event_changes_program(const struct tracerd_record *record)
{
	return record->kind >= TRACERD_THREAD_START &&
	       (record->kind <= TRACERD_UNMAP || record->kind == TRACERD_ALLOCATE ||
		record->kind == TRACERD_FREE || record->kind == TRACERD_USABLE_SIZE ||
		record->kind == TRACERD_LOSS || record->kind == TRACERD_RELEASE ||
		record->kind == TRACERD_CENSUS || record->kind == TRACERD_PHYSICAL);
}

/* Takes any event. */
void program_follow(struct program *program, const struct tracerd_batch *batch,
		    const struct tracerd_record *record);

/* The numbers, as uint32_t, of the bits that are set in its data. The caller frees them. */
GArray *event_bitmap(const struct tracerd_event *event);
