/*
 * Holds processes under ptrace for an engine. It follows threads, syscalls, signals and mappings,
 * records them, and hides from the target that it was ever stopped.
 *
 * A thread is either native, with the program's own registers, or inside an engine. At every stop
 * the engine's leave() makes it native; whatever this layer then does, it does to a native thread;
 * and enter() takes it back in. Syscalls and signal delivery always happen natively.
 */
#pragma once

#include "daemon/engines/engine.h"
#include "daemon/target/maps.h"
#include "daemon/target/recorder.h"
#include "daemon/target/rseq.h"
#include "daemon/target/trap.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define SYSCALL_LENGTH 2
#define SYSCALL_ARGUMENTS 6
#define RED_ZONE 128
#define X86_FLAG_TRAP 0x100ULL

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

	/*
	 * Prepares an address space through one of its threads, which is at an event stop. On
	 * ERROR_UNSUPPORTED the target must be as it was, and the tracer tries the fallback.
	 */
	bool (*open)(struct thread *thread, GError **error);
	/* No thread is inside the engine. thread is at an event stop, or NULL if the space is gone.
	 */
	void (*close)(struct space *space, struct thread *thread);

	/* A thread's stream has opened, or it has come under this engine. It is stopped and native.
	 */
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

	struct thread *dumping; /* its signal is about to dump core */

	const struct engine_ops *ops;
	bool opened, announced;
	/* From their next stop on, threads stop at syscalls that the engine would let pass. Such
	 * calls keep the mappings current and reach the engine, but are not recorded. */
	bool follows_calls;
	char *fallback_reason; /* set while a change of engine is pending */
	void *engine;
};

struct process {
	pid_t pid;
	int directory; /* /proc/PID */
	unsigned threads;
	/* A launched command before its exec: held, but not yet recorded. */
	bool launching;
	/* It has one thread, which is detached at its next event stop. */
	bool unwanted;
	/* It is not the user's, or not 64-bit: nothing of it may be touched. */
	bool forbidden;
	bool has_crashed;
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
	bool ignores_trap;    /* a sigaction that sets SIGTRAP to SIG_IGN */
	bool cut_short;	      /* a transfer that our stop ended early */
	unsigned bare_eintrs; /* in a row, with no signal or stop to explain them */
	int64_t started_us;   /* when it began, or when we first saw it */
	int64_t deadline_us;  /* of its timeout, once a restart has reset the kernel's; or 0 */
	int64_t timeout_result;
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

	struct rseq_registration rseq;

	bool seen;    /* it has stopped at least once */
	bool started; /* its stream is open */
	bool adopted;
	bool in_engine;
	bool parked;	  /* stopped, and waiting for thread_resume() */
	bool interrupted; /* by us, since its last event stop */
	bool job_stopped; /* by SIGSTOP or the like */
	bool vforking;
	bool hurried; /* its next stop comes at once, and should not wait for other threads' */
	bool follows_calls;	 /* the space's, as of when the thread last went on */
	int64_t interrupt_at_us; /* or 0 */
	void *engine;
};

struct tracer {
	const struct job *job;
	const struct engine_ops *ops, *fallback;
	void *engine;

	GHashTable *threads; /* tid -> struct thread */
	GHashTable *newborn; /* tid -> wait status, of tasks that stopped before their parent did */
	GHashTable *timed;   /* the threads that have a deadline */
	GPtrArray *spaces;
	struct windows windows;
	uint32_t next_space;
	unsigned vouched_filters; /* how many seccomp filters are known to allow our calls */
	int child_signals, wakeups;
	int engine_descriptor; /* the engine's own, or -1 */

	GHashTable *warnings; /* those already given */
	unsigned stops_since_sweep, vain_vigils;
	int64_t vigil_until_us;
	int64_t next_chores_us, next_watermark_us;

	bool follows_calls;		 /* engines report calls and returns as marks */
	bool calls_only;		 /* and they record no instructions */
	struct allocations *allocations; /* NULL unless they are recorded */
	bool trace_started;
	bool holding; /* threads park at their next event stop */
	bool pause_requested;
	bool ending;
	GError *error;
};

/* Attaches, traces until the end, and detaches. fallback may be NULL. */
bool tracer_run(const struct job *job, const struct engine_ops *ops,
		const struct engine_ops *fallback, void *engine, GError **error);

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
/* Moves the space to the fallback engine at the next pause. */
void space_fall_back(struct space *space, const char *reason);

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

/* Threads may not be added or removed inside the loop. */
#define FOR_EACH_THREAD(name, space)                                            \
	for (struct thread * (name) = thread_at((space)->threads.head); (name); \
	     (name) = thread_at((name)->in_space.next))
