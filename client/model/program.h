/*
 * The program as its trace shows it: threads, address spaces, modules, stacks and heap blocks.
 * events.h keeps it current; places.h and objects.h name its code and its data. It lives in the
 * scope, and takes one caller at a time.
 */
#pragma once

#include "client/common/json.h"
#include "client/common/ranges.h"
#include "client/common/text.h"
#include "client/model/earlier.h"
#include "client/model/frames.h"
#include "client/model/heap/heap.h"
#include "client/symbols/symbols.h"

struct program_thread {
	uint32_t pid, tid;
	bool has_ended;
	GArray *calls;				     /* see calls.h */
	const struct tracerd_instruction *left_call; /* that which has last returned */
	GHashTable *suspended_calls;
};

struct space {
	uint32_t index;
	struct heap *heap;
	GPtrArray *code; /* every executable mapping that there has been, oldest first */

	/* The rest is kept only for a program that has `objects`. */
	GTree *mapped; /* struct range of struct tracerd_mapping */
	GTree *stacks; /* a thread's first stack pointer -> struct object */
	struct module_set *modules;
	GPtrArray *without_note; /* executable mappings of files whose module is not known yet */
	struct earlier_heap earlier;
	GTree *extents; /* struct extent: the look-ups so far */
};

struct program {
	const struct tracerd_reader *reader;
	struct symbolizer *symbolizer;
	json_t *header; /* NULL if it is damaged */
	/* Both are optional, and are set before the first event. */
	struct objects *objects;
	struct sites *sites;

	struct dense threads, spaces;
	uint32_t thread_count; /* one more than the highest number that was noted */
	struct table children; /* forks whose first thread is still to come */
	GStringChunk *strings;
	struct dense place_by_instruction;
	struct table places, functions, lines;
	struct dense pid_of_mapping; /* uint32_t, by id */
	struct table jit_maps;
	struct frames frames;
};

/* warn may be NULL. */
struct program *program_new(const struct tracerd_reader *reader, symbolizer_warning *warn,
			    void *context);
/* Valid UTF-8 that lives as long as the program. Equal strings have one address. */
const char *program_string(struct program *program, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Valid until one with a higher number is asked for. */
static inline struct program_thread *program_thread(struct program *program, uint32_t number)
{
	return DENSE_AT(&program->threads, struct program_thread, number);
}

void program_note_thread(struct program *program, uint32_t number, uint32_t pid, uint32_t tid);
/* {"thread", "pid", "tid"} */
json_t *thread_to_json(struct program *program, uint32_t number);

struct space *program_space(struct program *program, uint32_t index);
/* The latest executable mapping that has held this pc, or NULL. */
const struct tracerd_mapping *program_code_at(struct program *program, uint32_t space, uint64_t pc);
/* Both give NULL if the trace names no module there so far. mapping may be NULL. */
struct module *program_module(struct program *program, const struct tracerd_mapping *mapping);
struct module *program_module_at(struct program *program, uint32_t space, uint64_t pc);

/* An unwound stack, innermost first. It is empty if the trace has none by that id. */
struct call_stack {
	const uint64_t *pcs;
	size_t count;
};

struct call_stack program_stack(const struct program *program, uint64_t id);
/* That of a sample or a watch hit. */
struct call_stack program_snapshot_stack(const struct program *program, uint64_t snapshot);

/* All but the first are return addresses, which may lie on the next source line. */
static inline uint64_t stack_pc(struct call_stack stack, size_t frame)
{
	return stack.pcs[frame] - (frame > 0);
}

static inline bool record_is_access(const struct tracerd_record *record)
{
	return record->kind >= TRACERD_READ && record->kind <= TRACERD_FLUSH;
}

static inline bool record_is_read_or_write(const struct tracerd_record *record)
{
	return record->kind == TRACERD_READ || record->kind == TRACERD_WRITE;
}

static inline bool record_is_event(const struct tracerd_record *record)
{
	return record->kind >= TRACERD_THREAD_START;
}
