/* What the files of this folder share. */
#pragma once

#include "client/report/analyses/heap/unwritten/shadow.h"
#include "client/report/analyses/heap/unwritten/unwritten.h"
#include "client/report/analyses/heap/unwritten/values.h"
#include "common/syscalls.h"

/* Where unwritten bytes come from. They are known by its position, which is never 0. */
struct origin {
	const struct tracerd_instruction
		*frame; /* the one that has made room on the stack, or NULL */
	struct heap_call allocated;
	uint32_t space;
	/* Another thread may have written such bytes just before they were read. */
	bool is_raced;
};

struct doubt {
	uint64_t address;
	uint32_t origin;
};

/* In a thread's `tainted`: saved_vectors holds what an xsave has put aside. */
#define SAVED_VECTORS REGISTER_BIT(EFFECT_REGISTERS)
#define VECTOR_ARGUMENTS 8

struct tainted_thread {
	struct taint registers[EFFECT_REGISTERS];
	uint64_t tainted; /* the set of those that have a mask */
	struct taint saved_vectors[VECTOR_ARGUMENTS];
	uint64_t saved_at;
	struct writer writer;
	uint64_t time;
	GArray *doubts; /* the unwritten bytes that it has read in this stretch */

	uint64_t sp;	  /* 0 while it is not known */
	bool is_entering; /* a function, whose red zone is unwritten */
	/* From an alloca until the stack pointer shows again. */
	uint64_t grown_from;
	uint32_t grown_by; /* an origin */
	GArray *writes_since;
	uint64_t interrupted_sp; /* until a handler's frame is found; UINT64_MAX if it is not known
				  */

	bool in_allocator;
	uint64_t routine_sp; /* see struct checked_thread */
	GArray *resized;     /* struct unwritten_span, of the block that it has given to realloc */
	uint64_t resized_bytes;
	const struct tracerd_instruction *last_syscall;
	uint64_t arguments[SYSCALL_ARGUMENTS];
};

struct unwritten {
	struct findings *findings;
	struct dense threads, shadows; /* of pointers */
	struct dense blocks, effects;  /* by index, for runs.c */
	GArray *origins;
	struct dense origin_of_frame;
	GHashTable *origin_of_stack;
	GArray *reports;
	GHashTable *reported;
	GArray *spans; /* for any one function */
	bool is_blind;

	/* Of the batch in hand. */
	const struct tracerd_batch *batch;
	struct tainted_thread *thread;
	struct shadow *shadow;
	bool is_selected;
	bool is_shared; /* its space has had several threads */
};

/* origins.c */

uint32_t origin_of_frame(struct unwritten *unwritten,
			 const struct tracerd_instruction *instruction);
uint32_t origin_of_block(struct unwritten *unwritten, uint64_t stack);
/* Where is as for calls_trail(). Returns the finding if it is new, for more members. */
json_t *report_use(struct unwritten *unwritten, const char *use,
		   const struct tracerd_instruction *instruction,
		   const struct tracerd_record *event, uint32_t origin);

/*
 * Threads are ordered only by their time stamps, so a write by one may come later in the trace than
 * a read of it by another, and earlier than the allocation of its block. These allow for both.
 */
void mark_unwritten(struct unwritten *unwritten, uint64_t address, uint64_t size, uint32_t origin);
void note_doubt(struct unwritten *unwritten, uint64_t address, uint32_t origin);
/* The thread has stamped the time, or has entered the kernel. */
void end_stretch(struct unwritten *unwritten);

static inline void note_writer(const struct unwritten *unwritten, struct shadow_region *region,
			       uint64_t address)
{
	struct writer *writers = region->writers[page_in_region(address)];

	if (writers[0].thread != unwritten->thread->writer.thread)
		writers[1] = writers[0];
	writers[0] = unwritten->thread->writer;
}

void mark_written(struct unwritten *unwritten, uint64_t address, uint64_t size);

static inline void clear_registers(struct tainted_thread *thread, uint64_t set)
{
	thread->tainted &= ~set;
}
