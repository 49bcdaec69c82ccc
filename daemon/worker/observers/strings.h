/*
 * What a call of a string routine is defined to read. Its real loads say little, as they take whole
 * vectors. So the strings are measured at its entry: by the translated code, or else here.
 */
#pragma once

#include "daemon/worker/record/recorder.h"
#include "proto/hook.h"

#define STRING_WALKS 2

/* A pass over the elements at an argument, up to the first at which it stops. */
struct string_walk {
	uint8_t pointer; /* the argument, from 1; 0 if there is no such walk */
	uint8_t limit;	 /* the argument that limits it, or 0 */
	uint16_t most;	 /* a fixed limit, or 0 */
	bool stops_at_zero;
	bool stops_at_value; /* that of the second argument */
	bool compares;	     /* it stops where the elements at the second argument differ */
	bool folds;	     /* the case of ASCII letters */
};

/* As MARK_STRING gives it. */
struct string_entry {
	union hook hook;
	uint64_t pc, sp;
	uint64_t first, second, limit;
	uint64_t passed[STRING_WALKS]; /* how many elements each walk has gone past */
};

/* number is below STRING_WALKS. A HOOK_DUPLICATOR has one too. */
struct string_walk string_walk(union hook hook, unsigned number);
/* arguments has the call's, from 1. The walk ends where memory cannot be read. */
uint64_t string_measure(const struct space *space, union hook hook, unsigned number,
			const uint64_t *arguments);

/* Returns whether only the call's result tells the rest. */
bool string_record_entry(struct recorder *recorder, const struct string_entry *entry);
void string_record_result(struct recorder *recorder, const struct string_entry *entry,
			  uint64_t result);
