/* The code that all blocks share, and pieces that several emitters need. */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/assembler.h"

struct routines {
	uint32_t ring_anyway; /* the worker's answer when it needs the thread stopped */
	uint32_t doorbell;    /* SCRATCH has the native pc */
	uint32_t syscall;     /* the same, with a syscall at that pc and the resume slot set */
	uint32_t missed;      /* the same, but it asks without a stop if the worker is listening */
	uint32_t lookup_missed; /* the same, with rcx spilled */
	uint32_t next_segment;	/* the same, with the resume slot set */
	uint32_t touch; /* reads the byte that the resume slot names, and rings the doorbell */
	uint32_t stamp; /* logs the time, and jumps through the resume slot */
};

void routines_write(struct assembler *a, struct routines *routines, bool follows_kernel);

/* Logs a stamp that says nothing yet. */
void emit_blank_stamp(struct assembler *a);
/* Puts the time and the CPU into the stamp at this distance from the cursor. */
void emit_stamp_fields(struct assembler *a, int32_t at);
/* Sets rcx to 0 if the segment is full. rcx must be ours. */
void emit_segment_test(struct assembler *a);
/* The same for counting code, whose cursor counts up to 0. */
void emit_budget_test(struct assembler *a);
/* The same if the worker is dead. */
void emit_robust_word_test(struct assembler *a, uint32_t robust_word);
/* Goes to a routine that takes the native pc in SCRATCH. */
void emit_jump_with_pc(struct assembler *a, uint64_t pc, uint32_t routine);
/* Leaves the cache for a native instruction that is sure to stop the thread. */
void emit_native_jump(struct assembler *a, uint64_t pc);

void emit_jump_through(struct assembler *a, int32_t slot);
/* Puts the pc, from SCRATCH, and the cursor into their slots. */
void emit_save_position(struct assembler *a);
/* Jumps there unless the thread is direct, and returns the jump's site. */
uint32_t emit_unless_direct(struct assembler *a, uint32_t to);
/* For a direct thread with its position in the slots. It goes on only if the worker is dead. */
void emit_wait_for_worker(struct assembler *a);

/* These write the two halves of routines.syscall, and return where they are entered. */
uint32_t emit_direct_call(struct assembler *a, uint32_t syscall_doorbell, bool follows_kernel);
uint32_t emit_syscall_doorbell(struct assembler *a);
/* The state in which a direct call goes on through the resume slot. */
struct point point_after_direct_call(void);
