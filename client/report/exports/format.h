/* An export format turns one thread's instructions and events into bytes. */
#pragma once

#include "client/report/exports/sink.h"
#include "client/report/framework/addressing.h"
#include "client/report/framework/analysis.h"

/* One run of one instruction. */
struct export_step {
	const struct tracerd_instruction *instruction;
	const struct tracerd_record *accesses;
	size_t count;
	uint64_t repeats; /* the elements of a rep that are written one by one; or 0 */
	/* Where a branch went, if the format asks; 0 if the trace ends or breaks off there. */
	uint64_t next_pc;
	uint64_t time;
	uint32_t cpu;
};

struct export_totals {
	uint64_t instructions, accesses; /* records in the files */
	uint64_t write_backs;		 /* among those, in a format for memory */
	uint64_t did_not_fit;		 /* accesses for which no slot was left */
	uint64_t shortened;	/* accesses of several lines, of which only the first went in */
	uint64_t no_equivalent; /* prefetches and flushes that the format cannot say */
	uint64_t split;		/* accesses that became several */
};

/* Where a thread's records go. */
struct thread_output {
	const struct trace *trace;
	struct addressing *addressing; /* or NULL */
	const struct tracerd_batch *batch;
	struct sink *sink;
	struct export_totals *totals;
	struct dense *by_instruction; /* the format's own; all threads share it */
	void *shared;		      /* the same, from start() */
	void *own;		      /* the format's own, for this thread */
	uint32_t pid, tid, space;
	uint64_t window;
};

struct format {
	const char *name;
	bool binary;
	bool mixes_threads; /* in one file */
	bool needs_next_pc;
	bool expands_rep;     /* even without --expand-rep */
	bool repeats_records; /* an expanded rep has an instruction's record for each element */
	bool is_for_memory;   /* step() also gets what is skipped, with no sink */
	/* All but step() are optional. A thread begins at its first instruction. */
	void *(*start)(struct trace *trace, struct addressing **addressing, GError **error);
	void (*begin)(struct thread_output *output, const struct export_step *first);
	void (*step)(struct thread_output *output, const struct export_step *step);
	void (*event)(struct thread_output *output, const struct tracerd_batch *batch,
		      const struct tracerd_record *record);
	void (*end)(struct thread_output *output);
};

extern const struct format champsim_format, din_format, dramsim3_format, drmemtrace_format,
	lackey_format, ramulator_format;
extern uint64_t instructions_per_cycle; /* of the memory, for dramsim3 */

/* How many elements a rep went through; 0 for any other instruction. */
static inline uint64_t step_repeats(const struct export_step *step)
{
	return step->instruction->flags & TRACERD_INSTRUCTION_REP && step->count &&
			       step->accesses->element_size
		       ? step->accesses->size / step->accesses->element_size
		       : 0;
}

/* The address of a rep's element, in the order that it ran. */
static inline uint64_t element_address(const struct tracerd_record *access, uint64_t index)
{
	return access->flags & TRACERD_RECORD_BACKWARD
		       ? access->address + access->size - (index + 1) * access->element_size
		       : access->address + index * access->element_size;
}

typedef void access_writer(struct thread_output *output, const struct tracerd_record *access,
			   uint64_t address, uint64_t size);

/* As --addresses asks. */
static inline uint64_t output_address(const struct thread_output *output, uint64_t address)
{
	return (G_UNLIKELY(output->addressing)
			? addressing_translate(output->addressing, output->space, address)
			: 0)
		       ?: address;
}

/* For formats with 16-bit sizes. Pieces end on aligned addresses, so no line is counted twice. */
static inline void write_in_pieces(struct thread_output *output,
				   const struct tracerd_record *access, access_writer *write)
{
	for (uint64_t done = 0, piece = 0; done < access->size; done += piece) {
		piece = access->size - done;
		if (piece > UINT16_MAX)
			piece = 0x8000 - (access->address + done) % 0x8000;
		write(output, access, access->address + done, piece);
	}
	output->totals->split += access->size > UINT16_MAX;
}

/* The accesses of one round of a rep. */
static inline void write_element(struct thread_output *output, const struct export_step *step,
				 uint64_t element, access_writer *write)
{
	FOR_EACH_ITEM (const struct tracerd_record, access, step->accesses, step->count)
		write(output, access, element_address(access, element), access->element_size);
	output->totals->split += element == 1 ? step->count : 0;
}

static inline bool step_is_taken(const struct export_step *step)
{
	return step->next_pc && step->next_pc != step->instruction->pc + step->instruction->length;
}
