/* Restartable sequences: stretches of code that the kernel aborts whenever a thread stops in one.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Where struct rseq keeps the pointer to the current section's descriptor. */
#define RSEQ_POINTER_OFFSET 8
#define DESCRIPTOR_ALIGNMENT 32

struct rseq_registration {
	uint64_t area; /* 0 if there is none */
	uint32_t signature;
	bool is_known;	/* if not, see calls/rseq_search.h */
	bool is_hidden; /* there is one, but it could not be found */
};

/* The kernel's struct rseq_cs. */
struct rseq_section {
	uint32_t version, flags;
	uint64_t start, length, abort;
};

static inline bool rseq_section_contains(const struct rseq_section *section, uint64_t pc)
{
	return pc - section->start < section->length;
}

struct rseq_registration *rseq_of(const struct thread *owner);
/* At a thread's first stop: asks the kernel, and aborts the section that the thread is in. */
void rseq_meet(struct thread *thread);
/* After a successful call of rseq. */
void rseq_note_call(struct thread *thread);
/* Whether there is a descriptor at this address that the kernel would accept from this thread. */
bool rseq_read_section(const struct thread *thread, uint64_t address, struct rseq_section *section);
/* The section that the thread has armed, if any. */
bool rseq_current_section(const struct thread *thread, struct rseq_section *section);
void rseq_disarm(const struct thread *thread);

/* The kernel aborts only on the way back to user code, so whoever moves a thread must do it first.
 */
void rseq_abort_if_inside(struct thread *thread);
