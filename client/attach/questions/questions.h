/*
 * Answers what the worker cannot find out, as it reads no file of the user's. A new question is a
 * message in proto/message_list.h, a function here, and a row in questions.c. What the answers keep
 * joins the scope.
 */
#pragma once

#include "client/attach/output/output.h"
#include "client/symbols/symbols.h"
#include "proto/census.h"
#include "proto/messages.h"

#define BACKTRACE_FRAMES 256
#define LARGEST_NOTE (16 << 20)

struct questions {
	struct options *options;
	struct output *output;
	GError **failure; /* ends the trace, and is shown to the user */
	/* Sends an answer, which it takes, and waits for the memory that it asks for. */
	struct message_bytes (*exchange)(void *context, json_t *answer);
	void *exchange_context;
	bool is_cut_off;     /* none came, so the worker is owed no further answer */
	uint64_t kept_bytes; /* how many the user allows for copies of files */
	struct symbolizer *symbolizer;
	GHashTable *spaces;	/* pid -> struct module_set */
	GPtrArray *new_modules; /* those of the code question at hand */

	/* Each of these is for the file of its name. */
	struct {
		bool is_found;
		pid_t pid; /* that was last searched, or 0 */
	} function;
	struct {
		struct pool *pools;	   /* one for each --allocator */
		GHashTable *replacing_new; /* the pids whose programs do */
		bool was_asked, has_malloc;
	} allocators;
	struct {
		struct watch *all; /* one for each --watch */
		bool has_answered;
	} watches;
	struct {
		GHashTable *ids; /* by the bytes of the pcs */
		GByteArray *pieces;
		uint64_t pieces_address;
	} stacks;
	struct {
		struct census *state;
		bool wants_frees;
		GHashTable *noted; /* the ids of later ones, by a hash of their notes */
	} census;
	struct {
		GArray *registers, *pointers; /* of the threads told of since the last question */
	} leaks;
	GArray *jit_maps;
	json_t *crashes;
};

/* Before the target is touched: checks options, and adds to the request's header.
 * program is the command's file, or NULL. */
bool questions_prepare(struct questions *questions, struct options *options, struct output *output,
		       const char *program, GError **failure);
/* Takes a struct envelope. Returns the answer; NULL if that is empty, or after a failure. */
json_t *questions_answer(struct questions *questions, json_t *json);
/* After a trace that succeeded: adds the last notes, and tells of what was never found. */
void questions_finish(struct questions *questions);
/* Once the trace is complete: keeps the files that its names come from. */
void questions_keep_files(struct questions *questions);
/* Then too, for a flight recorder: tells who wrote each crash's bad pointer. */
void questions_trace_crashes(struct questions *questions);

/* The rest is for the files of this folder. */

typedef json_t *answerer(struct questions *questions, const void *question);
answerer answer_code, answer_bytes, answer_watches, answer_frames, answer_crash, answer_crash_told,
	take_stack_piece, take_stack_snapshot, answer_census, take_watch_reached, take_held_thread,
	answer_leaks;

/* The modules of a traced process, as of its last code question. */
struct module_set *modules_of(struct questions *questions, pid_t pid);

/* These two search the new modules, and return a list for struct code_answer, or NULL. */
GArray *function_search(struct questions *questions, pid_t pid);
GArray *allocators_search(struct questions *questions, pid_t pid);

/* A remote_reader, for the time of a question that is answered as a census is. */
const uint8_t *read_through_worker(void *context, const struct memory_range *ranges, size_t count,
				   size_t bytes);

void census_ask_for(struct questions *questions, struct request *request);
void jit_maps_expect(struct questions *questions, pid_t pid);
void jit_maps_finish(struct questions *questions);
bool allocators_prepare(struct questions *questions);
bool watches_prepare(struct questions *questions, const char *program);
bool function_finish(struct questions *questions);
void allocators_finish(const struct questions *questions);
void watches_finish(const struct questions *questions);

/* As module_set_unwind() gives it. */
struct backtrace {
	struct module_set *modules;
	size_t count;
	uint64_t pcs[BACKTRACE_FRAMES], stack_pointers[BACKTRACE_FRAMES];
};

/* Uses up the pieces of stack that came before the question. */
void backtrace_take(struct questions *questions, const struct thread_question *question,
		    bool is_pc_mapped, struct backtrace *backtrace);
