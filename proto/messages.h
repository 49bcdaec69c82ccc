/* The bodies of the messages in wire.h. messages.c says which members are sent, and how. */
#pragma once

#include "proto/request.h"
#include "proto/schema.h"
#include "proto/tracerd.h"

struct client_hello {
	const char *version;
};

struct worker_hello {
	const char *version;
	pid_t pid;
	bool private;
	GArray *modes; /* const char *: the names of those allowed */
	/* Whether it can get past ptrace_scope 1, and perf_event_paranoid 3. */
	bool yama_broker, perf_broker;
};

struct warning {
	const char *message;
};

/* The worker will let the target go if the client stalls, and wants to hear from it this often. */
struct heartbeat_request {
	unsigned interval_ms;
};

/* How far a trace is. At its end the footer's members come too: see tracerd-trace(5). */
struct progress {
	uint64_t instructions, lost, threads, bytes, elapsed_ns;
	json_t *footer;
	const char *end, *engine, *source; /* these four are received as part of the footer */
	uint64_t missed_ticks;
	bool lingers; /* the worker stays, to see a call of the target's through */
};

struct failure {
	const char *code, *message; /* code is an error_code_name() */
	bool lingers;
};

/* One that the user may trace. */
struct listed_process {
	pid_t pid, tracer;
	uid_t uid;
	const char *name, *command;
	unsigned threads;
};

struct listed_trace {
	pid_t pid, client, worker;
	uid_t uid;
	const char *mode;
	uint64_t elapsed_ns, bytes;
};

/* Holds one of the questions or notices below, under its schema's name. */
struct envelope {
	const char *topic;
	json_t *body;
};

/* Code was mapped. The client notes which files it is of, and says what to look out for in it. */
struct code_question {
	pid_t pid, tid;
	GArray *mappings; /* struct tracerd_mapping */
};

struct code_answer {
	bool uses_ptrace;
	GArray *functions;  /* uint64_t: the entry points of --function */
	GArray *allocators; /* struct allocator_hook */
};

/* As struct allocator_function, in the client's symbols. */
struct allocator_hook {
	uint64_t pc;
	uint8_t family, flags, size, count, released, out, measures;
};

/* For code that a process no longer has. The daemon opens no file of a user's. */
struct bytes_question {
	pid_t pid;
	const char *path;
	uint64_t address, size;
};

struct bytes_answer {
	struct message_bytes bytes;
};

struct watch_range {
	uint64_t start, length;
	uint32_t index; /* of the --watch */
	bool reads;	/* as well as writes */
	bool library;	/* so it can go, and come back elsewhere */
};

/* Where each --watch lies in an address space. */
struct watches_question {
	pid_t pid, tid;
	bool running;	/* the loader has mapped the libraries that the program starts with */
	GArray *ranges; /* struct watch_range: the index and start of those known so far */
};

struct watches_answer {
	unsigned count; /* of all watches, found or not */
	GArray *ranges; /* struct watch_range */
};

/* A notice: the stack at a sample or a hit, for the client to unwind and note in the trace. */
struct stack_snapshot {
	uint64_t snapshot;
	pid_t pid;
	struct message_bytes registers, stack;
};

/* A notice. The client may not be allowed to read the target, so a stack precedes its question. */
struct stack_piece {
	uint64_t address;
	struct message_bytes bytes;
};

/* On a stopped thread: the calls that it is in (`frames`), or why it has crashed (`crash`). */
struct thread_question {
	json_t *facts; /* of a crash: those members of its report that the worker knows */
	pid_t pid, tid;
	struct message_bytes registers; /* struct user_regs_struct */
};

struct open_call {
	uint64_t return_pc, slot; /* slot is where return_pc lies */
	uint64_t entry;		  /* of the function, or 0 */
};

struct frames_answer {
	GArray *frames; /* struct open_call, innermost first */
};

struct crash_answer {
	json_t *report;
};

schema_of request_schema, client_hello_schema, worker_hello_schema, warning_schema,
	heartbeat_request_schema, progress_schema, failure_schema, listed_process_schema,
	listed_trace_schema, envelope_schema, code_question_schema, code_answer_schema,
	bytes_question_schema, bytes_answer_schema, watches_question_schema, watches_answer_schema,
	stack_snapshot_schema, stack_piece_schema, frames_question_schema, frames_answer_schema,
	crash_question_schema, crash_answer_schema;
/* The target is held until the user has been told of its crash. Question and answer are empty. */
schema_of crash_told_schema;

/* The body of WIRE_ERROR. */
json_t *failure_pack(const GError *error, bool lingers);
