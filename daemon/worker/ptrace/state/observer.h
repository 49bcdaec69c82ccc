/* How everything else hears of what a target does. The ptrace layer knows none of its observers. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct request;
struct thread;
struct tracer;

/* A thread that is named is native. But for ON_UNMAP, it has had ON_START and not yet ON_END. */
enum occasion {
	ON_BEGIN, /* of the trace; no thread */
	ON_HELD,  /* after an attach, before any thread goes on; no thread */
	ON_POLL,  /* fifty times a second, or on tracer_wake(); no thread */

	ON_START,     /* it may be blocked in a call, with only its pc and stack pointer known */
	ON_ADOPT,     /* an engine takes it for the first time, and the mappings have been told */
	ON_STOP,      /* before anything else of that stop */
	ON_RESUME,    /* just before it goes on */
	ON_CLONE,     /* child and flags */
	ON_ESCAPE,    /* it runs, or has run, outside its engine */
	ON_LAST_LOOK, /* its process is about to end, as `how`; no thread is inside an engine */
	ON_LEAVE, /* it is about to exit with status, or to be let go; its memory is still there */
	ON_END,	  /* how and status; observers hear of this one in reverse order */

	ON_CALL,   /* thread->call, before its effects on the mappings are told */
	ON_RETURN, /* the same, with result */

	ON_SIGNAL,    /* signal, which it is about to get */
	ON_DELIVERY,  /* signal, pc and has_handler; the thread stands where the signal has led */
	ON_CORE_DUMP, /* the next thing that it does; no thread is inside an engine */
	ON_ABORT,     /* of the restartable sequence that it is in, to pc */

	ON_MAP,	  /* regions */
	ON_UNMAP, /* start, end, was_told and is_replaced */
	OCCASIONS,
};

struct notice {
	struct tracer *tracer;
	struct thread *thread, *child;
	uint64_t flags, result, pc, start, end;
	int how, status; /* enum tracerd_thread_end, and as wait() gives it */
	const siginfo_t *signal;
	const GPtrArray *regions;
	bool has_handler, was_told, is_replaced;
};

struct observer {
	bool (*is_wanted)(const struct request *request); /* NULL for always */
	unsigned syscalls; /* the enum syscall_effect for which it wants ON_CALL and ON_RETURN */
	void (*on[OCCASIONS])(const struct notice *notice);
};
