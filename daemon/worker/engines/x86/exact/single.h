/* Records one instruction that a thread runs, or has run for it, outside any code cache. */
#pragma once

#include "daemon/worker/engines/x86/exact/lone.h"
#include "daemon/worker/ptrace/state/rseq.h"

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

struct single {
	struct lone *lone; /* NULL if the bytes are no instruction */
	uint64_t run[1 + BLOCK_MAX_VALUES];
	uint64_t start_pc, start_sp;
	bool values_known;
};

/* Of the instruction that the thread last began. All that follows is about that one. */
struct single *single_of(const struct thread *owner);

/* Looks at the instruction on which the thread stands. */
void single_begin(struct thread *thread);
/* Records it if it has run, and returns that. A trap shows that a jump to itself has. */
bool single_conclude(struct thread *thread, bool has_trapped);

/* After another thread's or process's patch, nobody can say which of the two versions ran. */
bool single_was_patched(struct thread *thread);
void single_record_loss(struct thread *thread);

/* Whether the instruction is a store to the thread's pointer to its restartable sequence. */
bool single_sets_section(const struct thread *thread);
/* And whether it stores a valid one. */
bool single_arms_section(struct thread *thread, struct rseq_section *section);

enum mov_opcode {
	MOV_STORE = 0x89,
	MOV_LOAD = 0x8b,
	MOV_CONSTANT = 0xc7,
};

/* The REX prefix of such a mov of 8 bytes; NULL for any other instruction. */
const uint8_t *wide_mov(const uint8_t *bytes, enum mov_opcode opcode);
/* What a wide MOV_CONSTANT stores, or 0. */
uint64_t stored_constant(const uint8_t *bytes, unsigned length);
