/* drmemtrace's trace_entry_t stream, version 7, with encodings and without chunks. */
#include "client/model/successors.h"
#include "client/report/exports/format.h"
#include "client/report/framework/x86/names.h"

enum entry_type {
	TYPE_READ = 0,
	TYPE_WRITE = 1,
	TYPE_PREFETCH = 2,
	TYPE_PREFETCH_T0 = 3, /* then t1, t2 and nta */
	TYPE_INSTRUCTION = 10,
	TYPE_JUMP = 11,
	TYPE_INDIRECT_JUMP = 12,
	TYPE_CALL = 14,
	TYPE_INDIRECT_CALL = 15,
	TYPE_RETURN = 16,
	TYPE_FLUSH = 20,
	TYPE_THREAD = 22,
	TYPE_THREAD_EXIT = 23,
	TYPE_PROCESS = 24,
	TYPE_HEADER = 25,
	TYPE_FOOTER = 26,
	TYPE_MARKER = 28,
	TYPE_NO_FETCH = 29,
	TYPE_ENCODING = 47,
	TYPE_TAKEN = 48,
	TYPE_NOT_TAKEN = 49,
};

enum marker {
	MARKER_KERNEL_EVENT = 0,
	MARKER_KERNEL_TRANSFER = 1,
	MARKER_TIMESTAMP = 2,
	MARKER_CPU = 3,
	MARKER_FILE_TYPE = 9,
	MARKER_LINE_SIZE = 10,
	MARKER_VERSION = 12,
	MARKER_WINDOW = 14,
	MARKER_PHYSICAL = 15,
	MARKER_NO_PHYSICAL = 16,
	MARKER_VIRTUAL = 17,
	MARKER_PAGE_SIZE = 18,
	MARKER_CHUNK_LENGTH = 20,
	MARKER_SYSCALL = 25,
	MARKER_BRANCH_TARGET = 29,
	MARKER_SIGNAL = 40,
};

#define VERSION 7
/* x86-64, with encodings and syscall markers. */
#define FILE_TYPE UINT64_C(0x640)
/*
 * "Data filtered". It only stops the invariant checker from demanding one access for each memory
 * operand, which no gather, scatter or masked access meets, in drmemtrace's own traces either.
 */
#define FILE_TYPE_UNEVEN UINT64_C(0x100)
#define UNEVEN_INSTRUCTIONS \
	(TRACERD_INSTRUCTION_GATHER | TRACERD_INSTRUCTION_MASKED | TRACERD_INSTRUCTION_OPAQUE)
#define MICROSECONDS_FROM_1601_TO_1970 UINT64_C(11644473600000000)
/* The format has no way to leave a target out, and no code has this address. */
#define UNKNOWN_TARGET UINT64_MAX
#define NESTING_KEPT 64

struct __attribute__((packed)) entry {
	uint16_t type, size;
	uint64_t value;
};

struct thread {
	GHashTable *encoded; /* pc -> the instruction whose bytes this file gave last */
	GHashTable *frames;  /* page -> the physical address that this file gave last, plus 1 */
	/* A cache of `encoded`. */
	const struct tracerd_instruction *recent[1 << 14];
	struct successors expected;
	uint64_t epoch_ns, time;
	uint32_t cpu;
	uint64_t window;
	uint64_t interrupted[NESTING_KEPT], depth; /* the pcs that open signal handlers return to */
	bool after_branch, broke_off, uneven;
};

static inline void put(struct thread_output *output, enum entry_type type, uint16_t size,
		       uint64_t value)
{
	sink_write(output->sink, &(struct entry){type, size, value}, sizeof(struct entry));
}

static void mark(struct thread_output *output, enum marker marker, uint64_t value)
{
	put(output, TYPE_MARKER, marker, value);
}

static void stamp(struct thread_output *output, uint64_t time, uint32_t cpu)
{
	struct thread *thread = output->own;

	thread->time = MAX(thread->time, time);
	thread->cpu = cpu;
	mark(output, MARKER_TIMESTAMP,
	     MICROSECONDS_FROM_1601_TO_1970 + (thread->epoch_ns + thread->time) / 1000);
	mark(output, MARKER_CPU, cpu == UINT32_MAX ? UINT64_MAX : cpu);
}

static void begin(struct thread_output *output, const struct export_step *first)
{
	struct thread *thread = output->own = g_new0(struct thread, 1);

	thread->encoded = g_hash_table_new(NULL, NULL);
	thread->frames = g_hash_table_new(NULL, NULL);
	thread->epoch_ns = json_count_at(output->trace->header, "start_unix_ns");
	put(output, TYPE_HEADER, 0, VERSION);
	mark(output, MARKER_VERSION, VERSION);
	mark(output, MARKER_FILE_TYPE,
	     FILE_TYPE | (output->sink->can_patch ? 0 : FILE_TYPE_UNEVEN));
	put(output, TYPE_THREAD, sizeof(output->tid), output->tid);
	put(output, TYPE_PROCESS, sizeof(output->pid), output->pid);
	mark(output, MARKER_LINE_SIZE, output->trace->line_size);
	mark(output, MARKER_CHUNK_LENGTH, 0);
	mark(output, MARKER_PAGE_SIZE, output->trace->page_size);
	stamp(output, first->time, first->cpu);
	/* basic_counts refuses a file with several windows unless they begin at 0. */
	mark(output, MARKER_WINDOW, 0);
	thread->broke_off = output->window > 0;
}

static void end(struct thread_output *output)
{
	struct thread *thread = output->own;
	const uint64_t type = FILE_TYPE | FILE_TYPE_UNEVEN;

	put(output, TYPE_THREAD_EXIT, sizeof(output->tid), output->tid);
	put(output, TYPE_FOOTER, 0, 0);
	if (thread->uneven && output->sink->can_patch)
		sink_patch(output->sink, 2 * sizeof(struct entry) + offsetof(struct entry, value),
			   &type, sizeof(type));
	g_hash_table_unref(thread->encoded);
	g_hash_table_unref(thread->frames);
	g_free(thread);
}

static void put_encoding(struct thread_output *output,
			 const struct tracerd_instruction *instruction)
{
	struct thread *thread = output->own;
	const struct tracerd_instruction **recent =
		&thread->recent[instruction->pc % G_N_ELEMENTS(thread->recent)];
	void *key = GSIZE_TO_POINTER(instruction->pc);

	if (G_LIKELY(*recent == instruction))
		return;
	*recent = instruction;
	if (g_hash_table_lookup(thread->encoded, key) == instruction)
		return;
	g_hash_table_insert(thread->encoded, key, (void *)instruction);
	thread->uneven |= (instruction->flags & UNEVEN_INSTRUCTIONS) != 0;
	for (size_t done = 0; done < instruction->length; done += sizeof(uint64_t)) {
		size_t size = MIN(instruction->length - done, sizeof(uint64_t));
		uint64_t bytes = 0;

		memcpy(&bytes, instruction->bytes + done, size);
		put(output, TYPE_ENCODING, size, bytes);
	}
}

/* Only a new window number excuses a jump that no instruction or signal made. */
static void explain_arrival(struct thread_output *output, uint64_t pc)
{
	struct thread *thread = output->own;

	if (G_LIKELY(!thread->broke_off && successors_allow(&thread->expected, pc)))
		return;
	if (!thread->broke_off && thread->expected.last && thread->expected.last->pc == pc) {
		/* The kernel restarted it, with no handler in between. */
		mark(output, MARKER_KERNEL_EVENT, pc);
		mark(output, MARKER_KERNEL_TRANSFER, pc);
	} else {
		thread->window = MAX(thread->window + 1, output->window);
		mark(output, MARKER_WINDOW, thread->window);
	}
	thread->broke_off = false;
}

static enum entry_type instruction_type(const struct export_step *step)
{
	switch (step->instruction->branch) {
	case TRACERD_BRANCH_JUMP:
		return TYPE_JUMP;
	case TRACERD_BRANCH_CONDITIONAL:
		return step_is_taken(step) ? TYPE_TAKEN : TYPE_NOT_TAKEN;
	case TRACERD_BRANCH_INDIRECT_JUMP:
		return TYPE_INDIRECT_JUMP;
	case TRACERD_BRANCH_CALL:
		return TYPE_CALL;
	case TRACERD_BRANCH_INDIRECT_CALL:
		return TYPE_INDIRECT_CALL;
	case TRACERD_BRANCH_RETURN:
		return TYPE_RETURN;
	default:
		return TYPE_INSTRUCTION;
	}
}

static enum entry_type hint_type(struct thread_output *output, const struct tracerd_record *access)
{
	static const char *const levels[] = {"prefetcht0", "prefetcht1", "prefetcht2",
					     "prefetchnta"};
	uint8_t *known = DENSE_AT(output->by_instruction, uint8_t, access->instruction->index);

	if (!*known) {
		const char *mnemonic = mnemonic_of(access->instruction);
		enum entry_type type = access->kind == TRACERD_PREFETCH ? TYPE_PREFETCH
				       : g_str_equal(mnemonic, "clwb")	? TYPE_READ
									: TYPE_FLUSH;

		for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
			if (g_str_equal(mnemonic, levels[i]))
				type = TYPE_PREFETCH_T0 + i;
		*known = type + 1;
	}
	return *known - 1;
}

static inline void put_access(struct thread_output *output, const struct tracerd_record *access,
			      uint64_t address, uint64_t size)
{
	put(output,
	    access->kind == TRACERD_READ    ? TYPE_READ
	    : access->kind == TRACERD_WRITE ? TYPE_WRITE
					    : hint_type(output, access),
	    size, address);
	output->totals->accesses++;
}

/* Addresses stay virtual in this format, and markers give each page's translation. */
static void announce_pages(struct thread_output *output, uint64_t address, uint64_t size)
{
	struct thread *thread = output->own;

	for (uint64_t page = address & -PHYSICAL_PAGE; page < address + size;
	     page += PHYSICAL_PAGE) {
		uint64_t physical = addressing_translate(output->addressing, output->space, page);

		if (g_hash_table_lookup(thread->frames, KEY(page)) == KEY(physical + 1))
			continue;
		g_hash_table_insert(thread->frames, KEY(page), KEY(physical + 1));
		mark(output, physical ? MARKER_PHYSICAL : MARKER_NO_PHYSICAL, physical ?: page);
		if (physical)
			mark(output, MARKER_VIRTUAL, page);
	}
}

static void put_accesses(struct thread_output *output, const struct export_step *step)
{
	uint64_t repeats = step->repeats;

	for (uint64_t element = 0; element < repeats; element++) {
		if (element)
			put(output, TYPE_NO_FETCH, step->instruction->length,
			    step->instruction->pc);
		write_element(output, step, element, put_access);
	}
	for (size_t i = 0; !repeats && i < step->count; i++)
		write_in_pieces(output, &step->accesses[i], put_access);
	/* A nested enter is the only other instruction with more accesses than operands. */
	((struct thread *)output->own)->uneven |= step->count > 2;
}

static void drmemtrace_step(struct thread_output *output, const struct export_step *step)
{
	struct thread *thread = output->own;
	const struct tracerd_instruction *instruction = step->instruction;
	enum entry_type type = instruction_type(step);

	/* Readers switch threads at timestamps, and want a branch's target right after it. */
	if ((step->time >= thread->time + 1000 || step->cpu != thread->cpu) &&
	    !thread->after_branch)
		stamp(output, step->time, step->cpu);
	explain_arrival(output, instruction->pc);
	if (output->addressing)
		announce_pages(output, instruction->pc, instruction->length);
	for (size_t i = 0; output->addressing && i < step->count; i++)
		announce_pages(output, step->accesses[i].address, step->accesses[i].size);
	put_encoding(output, instruction);
	if (branch_is_indirect(instruction->branch))
		mark(output, MARKER_BRANCH_TARGET, step->next_pc ? step->next_pc : UNKNOWN_TARGET);
	put(output, type, instruction->length, instruction->pc);
	put_accesses(output, step);
	successors_step(&thread->expected, instruction);
	thread->after_branch = type != TYPE_INSTRUCTION;
	thread->broke_off = thread->after_branch && !step->next_pc;
}

static void divert(struct thread_output *output, uint64_t interrupted)
{
	struct thread *thread = output->own;

	if (!thread->expected.last || thread->expected.last->pc != interrupted || thread->broke_off)
		explain_arrival(output, interrupted);
	mark(output, MARKER_KERNEL_EVENT, interrupted);
	thread->interrupted[thread->depth++ % NESTING_KEPT] = interrupted;
	thread->expected = (struct successors){0};
	thread->after_branch = false;
}

static void resume(struct thread_output *output, const struct tracerd_batch *batch, uint64_t pc)
{
	struct thread *thread = output->own;
	const struct tracerd_instruction *last = thread->expected.last;

	/* The format cannot say that a handler changed where the thread goes on. */
	if (!last ||
	    (thread->depth && thread->interrupted[(thread->depth - 1) % NESTING_KEPT] != pc)) {
		thread->broke_off = true;
		return;
	}
	thread->depth -= thread->depth > 0;
	mark(output, MARKER_KERNEL_TRANSFER, last->pc + last->length);
	stamp(output, batch->time, batch->cpu);
	thread->expected = (struct successors){.next = {pc}, .count = 1};
}

static void event(struct thread_output *output, const struct tracerd_batch *batch,
		  const struct tracerd_record *record)
{
	struct thread *thread = output->own;
	const uint64_t *fields = record->event->fields;
	bool after_syscall =
		thread->expected.last && thread->expected.last->branch == TRACERD_BRANCH_SYSCALL;

	if (record->kind == TRACERD_SYSCALL && after_syscall) {
		stamp(output, batch->time, batch->cpu);
		mark(output, MARKER_SYSCALL, fields[0]);
	} else if (record->kind == TRACERD_SYSCALL_RETURN && after_syscall) {
		stamp(output, batch->time, batch->cpu);
	} else if (record->kind == TRACERD_SIGNAL && fields[2] && fields[4]) {
		divert(output, fields[2]);
		mark(output, MARKER_SIGNAL, fields[0]);
		stamp(output, batch->time, batch->cpu);
	} else if (record->kind == TRACERD_RSEQ_ABORT && fields[0]) {
		divert(output, fields[0]);
	} else if (record->kind == TRACERD_SIGNAL_RETURN) {
		resume(output, batch, fields[0]);
	} else if (record->kind == TRACERD_WINDOW_START) {
		thread->broke_off = true;
	}
}

const struct format drmemtrace_format = {
	.name = "drmemtrace",
	.binary = true,
	.needs_next_pc = true,
	.repeats_records = true,
	.begin = begin,
	.step = drmemtrace_step,
	.event = event,
	.end = end,
};
