/* A thread that is our tracee, and the plain ptrace requests on it. */
#pragma once

#include "common/syscalls.h"
#include "common/x86/registers.h"
#include "daemon/worker/ptrace/state/space.h"

#include <sys/ptrace.h>

/* How long a thread runs outside its engine before we look where it has got to. */
#define UNTRACED_RUN_US 200

struct process {
	pid_t pid;
	int directory; /* /proc/PID */
	GData *parts;
	unsigned threads;
	unsigned signals;     /* how many that any thread could take have stopped one */
	bool ignores_signals; /* a signal has had no effect */
	bool launching;	      /* a launched command before its exec: held, but not yet observed */
	bool leaving;	      /* its threads are held, to be released for a debugger */
	bool unwanted;	      /* its threads are detached at their next event stop */
	bool forbidden; /* it is not the user's, or not 64-bit: nothing of it may be touched */
};

enum stop {
	STOP_NONE, /* running, or blocked in the kernel */
	STOP_SYSCALL_ENTRY,
	STOP_SYSCALL_EXIT,
	STOP_SIGNAL,
	STOP_EVENT, /* the one stop from which a thread is held, injected into or detached */
	STOP_TASK,  /* clone or exec, inside the syscall */
	STOP_DYING, /* PTRACE_EVENT_EXIT */
};

/* The syscall that a thread is in, or was last in. */
struct call {
	uint64_t number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	uint64_t return_pc;
	int64_t started_us; /* or later, if we have not seen it begin */
	bool is_compat;	    /* it has the numbers and registers of the 32-bit ABI */
	bool inside;	    /* between its entry and exit stops */
	bool restarting;    /* its next entry only continues it */
	bool is_adopted;    /* see syscalls_adopt(); until its result has been judged */

	/* For a call that has been woken; see calls/blocked.h and calls/transfers.h. */
	uint64_t interrupted_result;
	bool eintr_hidden, cut_short;
	bool was_asked;	      /* about its descriptor */
	unsigned bare_eintrs; /* in a row, with no signal or stop to explain them */
	uint64_t done;	      /* its result when it was last cut short */
	int64_t timeout_us;   /* 0 unless it has one */
	int64_t late_us;      /* by how much its last restart has put the kernel's timeout off */
	int64_t countdown_end_us; /* see time_left_catch_up() */
};

struct thread {
	struct tracer *tracer;
	struct process *process;
	struct space *space;
	GList in_space;
	void *engine;
	GData *parts;
	pid_t tid, creator, tid_before_exec;

	enum stop stop;
	struct user_regs_struct regs; /* valid while stopped; thread_run() writes changes back */
	struct user_regs_struct kernel_regs;
	struct call call;
	/* The process's, when its last call returned: a wake outlasts the next one's entry stop. */
	unsigned signals_before;
	int owed_signal; /* sent as it leaves its next syscall stop; see calls/shared_signals.h */

	bool seen;    /* it has stopped at least once */
	bool started; /* observers have had ON_START, and not ON_END */
	bool adopted, was_adopted;
	bool in_engine;
	bool parked;	  /* stopped, and waiting for thread_resume() */
	bool interrupted; /* by us, since its last event stop */
	bool job_stopped; /* by SIGSTOP or the like */
	bool vforking;
	bool was_killed;     /* before it could be given its last registers */
	bool awaits_release; /* it is parked before a call; see calls/debuggers.h */
	bool hurried; /* its next stop comes at once, and should not wait for other threads' */
	bool follows_calls; /* the space's, as of when the thread last went on */
};

/* Threads may not be added or removed inside these loops. `break` leaves only one space. */
#define FOR_EACH_THREAD(name, space)                                          \
	for (struct thread * (name) = item_at((space)->threads.head); (name); \
	     (name) = item_at((name)->in_space.next))
#define FOR_EACH_TRACEE(name, tracer)         \
	FOR_EACH_SPACE (name##_space, tracer) \
		FOR_EACH_THREAD (name, name##_space)

#define NOTIFY(subject, occasion, ...) \
	thread_notify(occasion, (struct notice){.thread = (subject), __VA_ARGS__})
void thread_notify(enum occasion occasion, struct notice notice);

static inline struct thread *thread_find(const struct tracer *tracer, pid_t tid)
{
	return g_hash_table_lookup(tracer->threads, GINT_TO_POINTER(tid));
}

static inline bool thread_stops_at_syscalls(const struct thread *thread)
{
	return thread->seen && (thread->space->driver->stops_at_syscalls || thread->follows_calls);
}

static inline bool thread_is_in_call(const struct thread *thread, uint64_t number)
{
	return thread->call.number == number && !thread->call.is_compat;
}

static inline long ptrace_word(enum __ptrace_request request, pid_t tid, uintptr_t address,
			       uintptr_t data)
{
	return ptrace(request, tid, address, data);
}

/* Whether thread_resume() would keep the thread out of its engine for now. */
bool thread_is_held(const struct thread *thread);
/* Ends the trace, as the engine cannot follow this thread. The reason begins with "it". */
void thread_give_up(const struct thread *thread, const char *reason);
/* Ends the trace, and returns false, if the thread is no longer wholly the user's. */
bool thread_probe(struct thread *thread);

/* Writes back the registers and restarts the thread with this ptrace request. */
void thread_run(struct thread *thread, enum __ptrace_request request, int signal);
/* The same, with the request that a thread outside any engine needs. */
void thread_run_natively(struct thread *thread, int signal);
/* Runs it outside the engine for a moment, or until its next stop. */
void thread_run_untraced(struct thread *thread);
/* Writes back the registers now. Returns false if the thread has died. */
bool thread_store_registers(struct thread *thread);
/* Brings a running thread to a stop, as soon as its engine allows. */
void thread_interrupt(struct thread *thread);
/* The same, at that time on the monotonic clock. 0 cancels. */
void thread_interrupt_at(struct thread *thread, int64_t time_us);
/* Does what is due of that, and returns when the next is. */
int64_t threads_interrupt_due(struct tracer *tracer, int64_t now);
/* Brings a stopped thread to an event stop without running any of its code. */
void thread_detour(struct thread *thread, int signal);

/* Of the clone, clone3, fork or vfork that a stopped thread is in. */
uint64_t thread_clone_flags(const struct thread *thread);
bool thread_get_signal_mask(const struct thread *thread, uint64_t *mask);
bool thread_set_signal_mask(const struct thread *thread, uint64_t mask);
