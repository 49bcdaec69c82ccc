/*
 * What decides how threads run between their stops. Each engine has one.
 *
 * A thread is either native, with the program's own registers, or inside an engine. At every stop
 * leave() makes it native; whatever the ptrace layer then does, it does to a native thread; and
 * enter() takes it back in. Signal delivery, and any system call that may wait, happen natively.
 */
#pragma once

#include "common/error.h"

#include <signal.h>
#include <stdint.h>

struct tracer;
struct space;
struct thread;

/* Any of these may be NULL. */
struct driver {
	const char *name;
	/*
	 * Threads stop at each syscall, unless it is a prompt one that the engine makes for them.
	 * Without this, mappings are known only through maps_refresh().
	 */
	bool stops_at_syscalls;
	/* It has threads only while it has cleared tracer->rests, and they stop at syscalls then.
	 */
	bool takes_rests;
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
	/* For a running thread inside it. True if it has asked for a later interrupt instead. */
	bool (*puts_off_stop)(struct thread *thread);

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

	/* Between any two stops. Returns by when it is due again, on the monotonic clock. */
	int64_t (*keep_time)(struct tracer *tracer, int64_t now_us);
	/* When no stop is waiting. While it returns true the tracer does not go to sleep. */
	bool (*spin)(struct tracer *tracer);
	/* After tracer_wake(), when engine_descriptor is readable, and a few times a second. */
	void (*poll)(struct tracer *tracer);
	/* Calls writer_watermark(), if other threads than the main one append to streams. */
	void (*watermark)(struct tracer *tracer);
};
