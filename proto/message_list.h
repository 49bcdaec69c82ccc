/*
 * The bodies of the messages in wire.h. messages.h makes `struct NAME` of each, and messages.c
 * NAME_schema(), so this file has no guard. Members are sent in this order. An OPTIONAL one is sent
 * unless it is 0, AS names an enum member_kind, and a LIST is a GArray of items with that schema.
 */
/* clang-format off */
BODY(client_hello, "greeting", M(const char *, version))

BODY(worker_hello, "greeting",
	M(const char *, version) M(pid_t, pid) M(bool, private)
	LIST(word, modes) /* const char *: the names of those allowed */
	/* Whether it can get past ptrace_scope 1, and perf_event_paranoid 3. */
	M(bool, yama_broker) M(bool, perf_broker))

BODY(warning, "warning", M(const char *, message))

/* The worker will let the target go if the client stalls, and wants to hear from it this often. */
BODY(heartbeat_request, "heartbeat", M(unsigned, interval_ms))

/* How far a trace is. At its end the footer's members come too: see tracerd-trace(5). */
BODY(progress, "progress",
	M(uint64_t, instructions) M(uint64_t, lost) M(uint64_t, threads) M(uint64_t, bytes)
	M(uint64_t, elapsed_ns)
	AS(OTHERS, json_t *, footer)
	/* These seven are received as part of the footer. */
	M(const char *, end) M(const char *, engine) M(const char *, source)
	OPTIONAL(uint64_t, missed_ticks) OPTIONAL(uint64_t, untraced_children)
	OPTIONAL(uint64_t, bursts) OPTIONAL(uint64_t, cost_ns)
	OPTIONAL(bool, lingers)) /* the worker stays, to see a call of the target's through */

BODY(failure, "error",
	M(const char *, code) /* an error_code_name() */
	M(const char *, message) OPTIONAL(bool, lingers))

/* One that the user may trace. */
BODY(listed_process, "process",
	M(pid_t, pid) M(uid_t, uid) M(const char *, name) M(const char *, command)
	M(unsigned, threads) M(pid_t, tracer))

BODY(listed_trace, "trace",
	M(pid_t, pid) M(uid_t, uid) M(pid_t, client) M(pid_t, worker) M(const char *, mode)
	M(uint64_t, elapsed_ns) M(uint64_t, bytes))

/* Holds one of the questions or notices below, under its schema's name. */
BODY(envelope, "question", M(const char *, topic) M(json_t *, body))

TUPLE(placed_hook, "hook",
	M(uint64_t, pc) M(uint64_t, word)) /* of a union hook */

/* Code was mapped. The client notes which files it is of, and says what to look out for in it. */
BODY(code_question, "code",
	M(pid_t, pid) M(pid_t, tid) LIST(tracerd_mapping, mappings))
BODY(code_answer, "answer",
	OPTIONAL(bool, uses_ptrace)
	LIST(address, functions) /* uint64_t: the entry points of --function */
	LIST(placed_hook, hooks))

/*
 * The client takes a census of the heap: first while the target runs, and then while it is held.
 * Each answer with reads gets a WIRE_MEMORY, which stands for the question again.
 */
BODY(census_question, "census",
	M(pid_t, tid) /* any that lives */
	M(bool, is_held) M(bool, can_read)
	M(struct message_bytes, registers) /* struct user_regs_struct for each thread */
	/* Not 0 for a later one, which is taken at once and may walk the chunks for so long. */
	OPTIONAL(uint64_t, patience_us)
	OPTIONAL(bool, is_further)) /* of another process than the first, and only while it is held */
BODY(census_answer, "answer",
	M(struct message_bytes, reads) /* struct memory_range for each */
	M(struct message_bytes, filter) /* of the blocks that it has found; see proto/census.h */
	OPTIONAL(uint64_t, notes)) /* the id of a later or further one's */

/* A notice before a `leaks` question, for each thread. */
BODY(held_thread, "held-thread",
	M(struct message_bytes, registers) /* struct user_regs_struct */
	M(struct message_bytes, pointers)) /* the words in its vector registers that might be some */

/* A process is held before its exit or its detach. It is answered as a census is. */
BODY(leaks_question, "leaks",
	M(pid_t, pid) M(pid_t, tid)
	M(uint64_t, scan) /* as in the TRACERD_HEAP_SCAN that has just been written */
	M(bool, is_exiting) M(bool, is_in_allocator))

/* For code that a process no longer has. The daemon opens no file of a user's. */
BODY(bytes_question, "bytes",
	M(pid_t, pid) AS(PATH, const char *, path) M(uint64_t, address) M(uint64_t, size))
BODY(bytes_answer, "answer", M(struct message_bytes, bytes))

BODY(watch_range, "range",
	M(uint64_t, start) M(uint64_t, length)
	M(uint32_t, index) /* of the --watch */
	M(bool, reads)     /* as well as writes */
	M(bool, library)   /* so it can go, and come back elsewhere */
	M(bool, thread_local) /* start counts from the thread pointer */
	M(uint32_t, links))   /* so many pointers lead from start to it; see watches_answer */

/* Where each --watch lies in an address space. */
BODY(watches_question, "watches",
	M(pid_t, pid) M(pid_t, tid)
	M(bool, running) /* the loader has mapped the libraries that the program starts with */
	LIST(watch_range, ranges)) /* those known so far */
BODY(watches_answer, "answer",
	M(unsigned, count) /* of all watches, found or not */
	LIST(watch_range, ranges)
	LIST(address, offsets)) /* uint64_t: what to add to each link's pointer, for all ranges */

/* A notice: the pointers of this --watch have led somewhere. */
BODY(watch_reached, "watch-reached", M(uint32_t, index))

/* A notice: the stack at a sample or a hit, for the client to unwind and note in the trace. */
BODY(stack_snapshot, "stack",
	M(uint64_t, snapshot) M(pid_t, pid)
	M(struct message_bytes, registers) M(struct message_bytes, stack))

/* A notice. The client may not be allowed to read the target, so a stack precedes its question. */
BODY(stack_piece, "stack-piece", M(uint64_t, address) M(struct message_bytes, bytes))

/* On a stopped thread: the calls that it is in (`frames`), or why it has crashed (`crash`). */
#define THREAD_MEMBERS \
	AS(OTHERS, json_t *, facts) /* of a crash: what the worker knows of its report */ \
	M(pid_t, pid) M(pid_t, tid) \
	M(struct message_bytes, registers) /* struct user_regs_struct */
BODY(thread_question, "thread", THREAD_MEMBERS)

TUPLE(unwound_call, "call",
	M(uint64_t, return_pc)
	M(uint64_t, slot)   /* where return_pc lies */
	M(uint64_t, entry)) /* of the function, or 0 */

BODY(frames_answer, "answer", LIST(unwound_call, frames)) /* innermost first */
BODY(crash_answer, "answer", AS(OTHERS, json_t *, report))

/* The target is held until the user has been told of its crash. Question and answer are empty. */
BODY(crash_told, "crash-told", )
