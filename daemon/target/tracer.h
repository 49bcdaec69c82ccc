/*
 * Holds processes under ptrace for an engine. It follows threads, syscalls, signals and mappings,
 * records them, and hides from the target that it was ever stopped.
 *
 * A thread is either native, with the program's own registers, or inside an engine. At every stop
 * the engine's leave() makes it native; whatever this layer then does, it does to a native thread;
 * and enter() takes it back in. Syscalls and signal delivery always happen natively.
 */
#pragma once

#include "common/syscalls.h"
#include "daemon/engines/engine.h"
#include "daemon/target/maps.h"
#include "daemon/target/recorder.h"
#include "daemon/target/rseq.h"
#include "daemon/target/sleep.h"
#include "daemon/target/stub.h"
#include "daemon/target/trap.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define RED_ZONE 128
#define X86_FLAG_TRAP 0x100ULL
/* The kernel's limits are 8,192 CPUs and 1,024 nodes; this leaves room for them to grow. */
#define CPU_MASK_BYTES 8192
/* How long the end of a trace waits for a call to return. */
#define RELEASE_PATIENCE_US G_USEC_PER_SEC
/* How long a thread runs outside its engine before we look where it has got to. */
#define UNTRACED_RUN_US 200

struct tracer;
struct space;
struct thread;

/* Any of these may be NULL. */
struct engine_ops {
	const char *name;
	/* Threads stop at each syscall. Without this, mappings are known only through
	 * maps_refresh(). */
	bool stops_at_syscalls;
	/* It reports calls and returns, and records no instructions or syscalls. */
	bool calls_only;
	/* It maps memory into the target, and close() needs a thread to take that out. */
	bool takes_memory;
	/* What to do about a target that it cannot trace, after a semicolon. */
	const char *remedy;

	/* Looks at a thread without touching it. Returns why it cannot be traced, or NULL. */
	const char *(*vet)(const struct thread *thread);
	/*
	 * Prepares an address space through one of its threads, which is at an event stop if the
	 * engine has enter(). On ERROR_UNSUPPORTED the target must be as it was.
	 */
	bool (*open)(struct thread *thread, GError **error);
	/* No thread is inside the engine. thread is at an event stop, or NULL if none can be. */
	void (*close)(struct space *space, struct thread *thread);

	/* The thread has a stream. It is stopped and native if the engine has enter(). */
	void (*adopt)(struct thread *thread);
	/* The thread, native or dead, leaves this engine for good. Its stream is still open. */
	void (*drop)(struct thread *thread);

	/* Resumes a native thread with thread_run(), or keeps it for a later thread_resume(). */
	void (*enter)(struct thread *thread);
	/*
	 * Makes thread->regs native, and appends all that the thread has logged. Returns false if
	 * the stop was the engine's own and it has dealt with it. signal is NULL but at a signal
	 * stop.
	 */
	bool (*leave)(struct thread *thread, siginfo_t *signal);

	/* At each stop, before anything of it is recorded. For engines whose threads run natively.
	 */
	void (*stopped)(struct thread *thread);

	/* Before the kernel runs it. Returns why this engine cannot survive it, or NULL. */
	const char *(*syscall_entry)(struct thread *thread);
	void (*syscall_exit)(struct thread *thread);
	/*
	 * At a call's entry, and again at its exit: whether the engine's memory changes what the
	 * call does. The engine is then closed, the call is made (again), and the engine reopened.
	 */
	bool (*is_in_the_way)(const struct thread *thread);
	/* The bytes in this range may have changed, or may no longer be executable. */
	void (*code_changed)(struct space *space, uint64_t start, uint64_t end);
	/* After tracer_request_pause(), once no thread is inside an engine. */
	void (*paused)(struct space *space);

	/* When no stop is waiting. While it returns true the tracer does not go to sleep. */
	bool (*spin)(struct tracer *tracer);
	/* After tracer_wake(), when engine_descriptor is readable, and a few times a second. */
	void (*poll)(struct tracer *tracer);
	/* Calls writer_watermark(), if other threads than the main one append to streams. */
	void (*watermark)(struct tracer *tracer);
};

enum call_interest {
	FOR_ENGINE = 1,
	FOR_DEBUGGERS = 2,
	FOR_LOADER = 4, /* whose libraries may show that there will be a debugger */
};

/* An address space. A vfork child shares its parent's. */
struct space {
	struct tracer *tracer;
	uint32_t id;
	int memory; /* /proc/PID/mem, from the first stop that passes the gate */
	struct maps maps;
	struct watches watches;
	GQueue threads;
	_Atomic bool was_shared;      /* by two threads, at any time */
	GHashTable *syscall_sites;    /* pc -> the block of the syscall instruction there */
	GHashTable *function_entries; /* a set of the pcs at which --function begins */
	GHashTable *hooks;	      /* pc -> the word of the union hook that begins there */
	uint64_t program_break;	      /* 0 until a brk has told */
	int memory_writer;	      /* the target's descriptor for its own /proc/PID/mem, or -1 */
	struct locality *locality;    /* NULL on a machine with one node */

	bool has_stale_maps; /* a thread has made calls unseen */

	unsigned transfers; /* the threads that have transfer_memory */
	uint8_t under_transfer_stub[STUB_MAX_BYTES];

	struct thread *dumping; /* its signal is about to dump core */

	const struct engine_ops *ops;
	bool opened, announced, is_released;
	/* From their next stop on, threads stop at syscalls that the engine would let pass. Such
	 * calls keep the mappings current and reach the engine, but are not recorded. */
	unsigned follows_calls; /* enum call_interest */
	bool reopens;		/* the engine is closed and opened again at the next pause */
	pid_t makes_way_for;	/* and this thread makes its call in between; or 0 */
	void *engine;
};

struct process {
	pid_t pid;
	int directory; /* /proc/PID */
	unsigned threads;
	/* A launched command before its exec: held, but not yet recorded. */
	bool launching;
	/* Its threads are held, to be released for a debugger. */
	bool leaving;
	/* It is not recorded, and its threads are detached at their next event stop. */
	bool unwanted;
	/* But not before so many more calls, or this time. */
	unsigned watched_calls;
	int64_t watched_until_us;
	/* It is not the user's, or not 64-bit: nothing of it may be touched. */
	bool forbidden;
	bool has_crashed;
	unsigned signals;   /* how many have stopped its threads */
	GPtrArray *filters; /* of seccomp, as GBytes: those that we have seen it install */
	struct trap_action trap;
};

enum stop {
	STOP_NONE, /* running, or blocked in the kernel */
	STOP_SYSCALL_ENTRY,
	STOP_SYSCALL_EXIT,
	STOP_SIGNAL,
	/* PTRACE_EVENT_STOP: the one stop from which a thread is held, injected into or detached.
	 */
	STOP_EVENT,
	STOP_TASK,  /* clone or exec, inside the syscall */
	STOP_DYING, /* PTRACE_EVENT_EXIT */
};

/* The syscall that a thread is in, or was last in. */
struct call {
	uint64_t number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	uint64_t return_pc;
	uint64_t interrupted_result;
	bool i386;
	bool inside;	 /* between its entry and exit stops */
	bool recorded;	 /* the trace has its start and waits for its return */
	bool restarting; /* its next entry only continues it */
	bool eintr_hidden;
	bool ignores_trap;	 /* a sigaction that sets SIGTRAP to SIG_IGN */
	bool cut_short;		 /* a transfer that our stop ended early */
	unsigned bare_eintrs;	 /* in a row, with no signal or stop to explain them */
	unsigned signals_before; /* the process's, when it began or last went on */
	uint64_t done;		 /* its result when it was last cut short */
	int64_t started_us;	 /* or later, if we have not seen it begin */
	int64_t timeout_us;	 /* 0 unless it has one, and has been woken */
	int64_t late_us;	 /* by how much its last restart has put the kernel's timeout off */
};

/* A sleep that is woken stores the time that is left, even if it then goes on. */
struct time_left {
	uint64_t address; /* or 0 */
	struct timespec original, stored;
	bool is_hidden;
};

struct thread {
	struct tracer *tracer;
	struct process *process;
	struct space *space;
	GList in_space;
	pid_t tid, creator, tid_before_exec;
	struct recorder recorder;
	uint32_t number; /* in the trace, plus 1; 0 until it has one */

	enum stop stop;
	struct user_regs_struct regs; /* valid while stopped; thread_run() writes changes back */
	struct user_regs_struct kernel_regs;
	struct call call;
	siginfo_t signal; /* passed on, and not yet recorded, if si_signo is set */
	uint64_t signal_pc, signal_sp;

	uint64_t crash_handler_sp; /* while it may be in the handler of a fault; or 0 */
	uint64_t transfer_memory;  /* our mapping for the rest of a call; or 0 */

	struct rseq_registration rseq;
	struct sleep sleep;
	struct time_left time_left;
	struct {
		bool is_one;	/* of its registers, only the pc and the stack pointer are known */
		unsigned stirs; /* how often it was seen to have run */
	} sleeper;

	bool seen;    /* it has stopped at least once */
	bool started; /* its stream is open */
	bool adopted;
	bool was_sleeper;
	bool in_engine;
	bool parked;	  /* stopped, and waiting for thread_resume() */
	bool interrupted; /* by us, since its last event stop */
	bool job_stopped; /* by SIGSTOP or the like */
	bool vforking;
	bool awaits_release; /* it is parked before a call; see release_before_call() */
	bool hurried; /* its next stop comes at once, and should not wait for other threads' */
	bool follows_calls;	 /* the space's, as of when the thread last went on */
	int64_t interrupt_at_us; /* or 0 */
	void *engine;
};

struct tracer {
	const struct job *job;
	const struct engine_ops *ops;
	void *engine;

	GHashTable *threads; /* tid -> struct thread */
	GHashTable *newborn; /* tid -> wait status, of tasks that stopped before their parent did */
	GHashTable *timed;   /* the threads that have a deadline */
	GHashTable *sleepers; /* those that are to be stopped once they stir */
	GArray *callers;      /* the tids of the threads that await a release */
	GPtrArray *spaces;
	struct windows windows;
	uint32_t next_space;
	unsigned vouched_filters; /* how many seccomp filters are known to allow our calls */
	int child_signals, wakeups;
	int engine_descriptor; /* the engine's own, or -1 */

	GHashTable *warnings; /* those already given */
	unsigned stops_since_sweep, vain_vigils;
	int64_t vigil_until_us;
	int64_t next_chores_us, next_watermark_us, next_sleepers_us;

	bool follows_calls;		 /* engines report calls and returns as marks */
	bool calls_only;		 /* and they record no instructions */
	struct allocations *allocations; /* NULL unless they are recorded */
	bool trace_started;
	bool holding; /* threads park at their next event stop */
	bool pause_requested;
	bool ending;
	bool lingering; /* the trace is over, and the link and the writer are gone */
	GError *error;
};

/* Attaches, traces until the end, and lets go. See engine_run(). */
bool tracer_run(const struct job *job, const struct engine_ops *ops, void *engine, GError **error);

/* Writes the trace's header, unless that has been done. */
void tracer_start_trace(struct tracer *tracer);
/* Ends the trace with this error, unless there is an earlier one. Takes it. */
void tracer_fail(struct tracer *tracer, GError *error);
/* Ends the trace early but well, and tells the user why. */
void tracer_end(struct tracer *tracer, const char *end, const char *explanation);
/* Tells the user, unless the same words were said before. */
void tracer_warn_once(struct tracer *tracer, const char *text);
/* Has poll() called soon. Any thread may call it. */
void tracer_wake(struct tracer *tracer);
/* Has paused() called. Until then threads park where they would enter an engine. */
void tracer_request_pause(struct tracer *tracer);
/* Ends the trace, as the engine cannot follow this thread. The reason begins with "it". */
void tracer_give_up(const struct thread *thread, const char *reason);
/* Has the engine closed and opened again at the next pause. */
void space_reopen(struct space *space);

static inline bool space_is_function_entry(const struct space *space, uint64_t pc)
{
	return g_hash_table_size(space->function_entries) &&
	       g_hash_table_contains(space->function_entries, &pc);
}

static inline union hook space_hook_at(const struct space *space, uint64_t pc)
{
	return (union hook){.word = GPOINTER_TO_SIZE(g_hash_table_lookup(space->hooks, &pc))};
}

/* Both return how many bytes, from the start, they could copy. They ignore page protections. */
size_t space_read(const struct space *space, uint64_t address, void *out, size_t size);
size_t space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);
/*
 * Whether the address is in anonymous memory that has no page yet, and so holds zeros. Reading it
 * would give it a page table, which keeps a huge page from going there.
 */
bool space_is_untouched(const struct thread *thread, uint64_t address);

static inline bool thread_stops_at_syscalls(const struct thread *thread)
{
	return thread->seen && (thread->space->ops->stops_at_syscalls || thread->follows_calls);
}

/* Whether thread_resume() would keep the thread out of its engine for now. */
bool thread_is_held(const struct thread *thread);
/* Lets a stopped, native thread go on in whatever way is due: engine, job control or a hold. */
void thread_resume(struct thread *thread);
/* Detaches a thread at an event stop, unless its call needs the worker. Returns whether it did. */
bool thread_let_go(struct thread *thread);
/* Has the tracer look again at a stop that the engine's leave() has kept. */
void thread_revisit_stop(struct thread *thread);
/* Writes back the registers and restarts the thread with this ptrace request. */
void thread_run(struct thread *thread, enum __ptrace_request request, int signal);
/* Writes back the registers now. Returns false if the thread has died. */
bool thread_store_registers(struct thread *thread);
/* Brings a running thread to a stop. */
void thread_interrupt(struct thread *thread);
/* Brings a stopped thread to an event stop without running any of its code. */
void thread_detour(struct thread *thread, int signal);
/* Runs it outside the engine for a moment, or until its next stop, and records that as a loss. */
void thread_run_untraced(struct thread *thread);

bool thread_get_signal_mask(const struct thread *thread, uint64_t *mask);
bool thread_set_signal_mask(const struct thread *thread, uint64_t mask);
/* NT_X86_XSTATE, into a buffer of x86_xsave_size() bytes. Returns its size, or 0. */
size_t thread_read_xsave(const struct thread *thread, uint8_t *buffer);

static inline long ptrace_word(enum __ptrace_request request, pid_t tid, uintptr_t address,
			       uintptr_t data)
{
	return ptrace(request, tid, address, data);
}

static inline struct thread *thread_at(const GList *link)
{
	return link ? link->data : NULL;
}

static inline struct thread *space_first_thread(const struct space *space)
{
	return space->threads.head->data;
}

static inline void syscall_set_arguments(struct user_regs_struct *regs,
					 const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	regs->rdi = arguments[0];
	regs->rsi = arguments[1];
	regs->rdx = arguments[2];
	regs->r10 = arguments[3];
	regs->r8 = arguments[4];
	regs->r9 = arguments[5];
}

/* Threads may not be added or removed inside the loop. */
#define FOR_EACH_THREAD(name, space)                                            \
	for (struct thread * (name) = thread_at((space)->threads.head); (name); \
	     (name) = thread_at((name)->in_space.next))
