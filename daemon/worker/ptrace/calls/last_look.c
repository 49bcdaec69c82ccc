#include "daemon/worker/ptrace/calls/last_look.h"

#include "daemon/worker/ptrace/calls/inject.h"

#include <sys/syscall.h>

struct look {
	pid_t exiting; /* the thread whose call has been put off, or 0 */
	bool is_taken;
};

static DEFINE_PLAIN_PART(struct look, look_of, space);

static void take(struct thread *thread, enum tracerd_thread_end how)
{
	look_of(thread->space)->is_taken = true;
	NOTIFY(thread, ON_LAST_LOOK, .how = how);
}

static bool is_all_still(const struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer)
		if (thread->in_engine)
			return false;
	return true;
}

bool last_look_before_call(struct thread *thread)
{
	struct space *space = thread->space;

	/* A child of vfork leaves the memory to its parent. */
	if (!thread_is_in_call(thread, SYS_exit_group) || !thread->adopted ||
	    thread->process->unwanted || thread->tracer->ending || look_of(space)->is_taken ||
	    space->threads.length != thread->process->threads ||
	    !tracer_is_observed(thread->tracer, ON_LAST_LOOK))
		return false;
	if (is_all_still(thread->tracer)) {
		take(thread, TRACERD_END_EXITED);
		return false;
	}
	/* Only such an engine has made sure that it may inject a call. */
	if (!space->driver->takes_memory)
		return false;
	inject_put_off_syscall(thread);
	look_of(space)->exiting = thread->tid;
	tracer_request_pause(thread->tracer);
	return true;
}

static struct thread *any_started(const struct space *space)
{
	FOR_EACH_THREAD (thread, space)
		if (thread->started && !thread->process->unwanted)
			return thread;
	return NULL;
}

void last_look_take(struct tracer *tracer, GArray *exiting_tids)
{
	bool is_stopping = link_is_about_to_stop(tracer->job->link);

	FOR_EACH_SPACE (space, tracer) {
		struct thread *exiting = thread_find(tracer, look_of(space)->exiting);
		struct thread *thread = exiting ?: is_stopping ? any_started(space) : NULL;

		if (thread && !look_of(space)->is_taken && !space->dumping)
			take(thread, exiting ? TRACERD_END_EXITED : TRACERD_END_DETACHED);
		if (exiting)
			g_array_append_val(exiting_tids, exiting->tid);
		look_of(space)->exiting = 0;
	}
	if (!is_stopping)
		return;
	link_stop_now(tracer->job->link);
	tracer->ending = link_should_stop(tracer->job->link);
}
