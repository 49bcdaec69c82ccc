#include "daemon/worker/ptrace/calls/debuggers.h"

#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define WATCHED_CALLS 64
#define WATCHED_US G_USEC_PER_SEC
/* How much stack a handler may use and still be known to be running. */
#define HANDLER_STACK_BYTES (1 << 20)

/* An unwanted child is not detached before so many more calls, or this time. */
struct watch {
	unsigned calls;
	int64_t until_us;
};

static DEFINE_PLAIN_PART(struct watch, watch_of, process);
/* The stack pointer at the start of a crash's handler that it may still be in; or 0. */
static DEFINE_PLAIN_PART(uint64_t, handler_sp_of, thread);
DEFINE_PART(GArray, debuggers_callers, tracer, g_array_new(false, false, sizeof(pid_t)),
	    g_array_unref)

bool debuggers_watch(const struct process *process)
{
	return watch_of(process)->calls;
}

void debuggers_stop_watching(struct process *process)
{
	watch_of(process)->calls = 0;
}

bool debuggers_follow_calls(const struct thread *thread)
{
	return *handler_sp_of(thread);
}

static bool is_in_crash_handler(const struct thread *thread)
{
	return *handler_sp_of(thread) - SP_OF(thread->regs) < HANDLER_STACK_BYTES;
}

/* The tid is as the caller's pid namespace has it. */
static struct thread *find_named(const struct thread *caller, pid_t tid)
{
	struct task_status status;

	FOR_EACH_TRACEE (thread, caller->tracer)
		if (thread->tid == tid ||
		    (procfs_read_status(thread, &status) && status.innermost_tid == tid))
			return thread;
	return NULL;
}

static bool is_own_child(const struct thread *thread, pid_t pid)
{
	g_autofree char *children = procfs_read_text(thread, "children");
	g_autofree char *list = g_strconcat(" ", children, NULL);
	g_autofree char *entry = g_strdup_printf(" %d ", pid);

	return strstr(list, entry);
}

static bool starts_process(const struct thread *thread, uint64_t *flags)
{
	*flags = thread_clone_flags(thread);
	return syscall_traits(thread->call.number)->effects & EFFECT_NEW_TASK &&
	       !(*flags & CLONE_THREAD);
}

/*
 * We see no call of a leak checker's untraced child, nor those of a debugger that a child runs.
 * MPI libraries name a ptracer only to share memory, so that alone says nothing.
 */
static struct thread *find_wanted(struct thread *caller)
{
	const struct call *call = &caller->call;
	const uint64_t *a = call->arguments;
	uint64_t flags;

	if (call->is_compat)
		return NULL;
	if (call->number == SYS_ptrace && (a[0] == PTRACE_ATTACH || a[0] == PTRACE_SEIZE))
		return find_named(caller, (pid_t)a[1]);
	if (call->number == SYS_ptrace)
		return a[0] == PTRACE_TRACEME ? caller : NULL;
	if (call->number == SYS_prctl && (int)a[0] == PR_SET_PTRACER)
		return is_in_crash_handler(caller) || is_own_child(caller, (pid_t)a[1]) ? caller
											: NULL;
	return starts_process(caller, &flags) && ((flags & CLONE_UNTRACED && flags & CLONE_VM) ||
						  is_in_crash_handler(caller))
		       ? caller
		       : NULL;
}

static void release_before_call(struct thread *thread, struct space *space)
{
	const struct process *process = space_first_thread(space)->process;
	struct link *link = thread->tracer->job->link;

	if (!process->unwanted && !process->leaving) {
		link_warn(link,
			  "process %d is not traced any further, so that ptrace can be used on it, "
			  "as by a leak checker, a crash reporter or a debugger",
			  process->pid);
		if (process->pid == thread->tracer->job->request->pid)
			link_set_footer(link, "end", json_string("debugger"));
	}
	FOR_EACH_THREAD (each, space)
		each->process->leaving = true;
	if (thread->space == space && space_needs_injection(space))
		inject_put_off_syscall(thread);
	thread->parked = thread->awaits_release = thread->stop != STOP_NONE;
	g_array_append_val(debuggers_callers(thread->tracer), thread->tid);
}

bool debuggers_before_call(struct thread *thread)
{
	struct thread *wanted = find_wanted(thread);

	/* A program that it runs must be able to gain privilege, and its children are not ours. */
	if (!wanted && watch_of(thread->process)->calls &&
	    syscall_traits(thread->call.number)->effects & (EFFECT_NEW_TASK | EFFECT_NEW_PROGRAM))
		wanted = thread;
	if (wanted)
		release_before_call(thread, wanted->space);
	return wanted;
}

/* The loader sets up thread-local storage once it has mapped the libraries. */
static bool is_loading(const struct thread *thread)
{
	const struct region *code = maps_find(&thread->space->maps, PC_OF(thread->regs));
	g_autofree char *program = procfs_read_link(thread, "exe");

	return !THREAD_POINTER_OF(thread->regs) && code && strcmp(code->mapping.path, program) != 0;
}

void debuggers_after_call(struct thread *thread)
{
	if (thread->space->follows_calls & FOR_LOADER && thread->call.number != SYS_execve &&
	    !is_loading(thread))
		thread->space->follows_calls &= ~FOR_LOADER;
	if (watch_of(thread->process)->calls)
		watch_of(thread->process)->calls--;
	if (thread->call.number == SYS_rt_sigreturn || !is_in_crash_handler(thread))
		*handler_sp_of(thread) = 0;
}

void debuggers_note_handler(struct thread *thread, int signal)
{
	if (signal_bit(signal) & CRASH_SIGNALS)
		*handler_sp_of(thread) = SP_OF(thread->regs);
}

/* If the parent's calls are not seen, it could want the child while we still hold that. */
void debuggers_note_child(const struct thread *parent, struct process *child, uint64_t clone_flags)
{
	if (!child->unwanted || parent->process->unwanted || parent->process->launching ||
	    parent->tracer->ending || clone_flags & CLONE_VFORK ||
	    !thread_stops_at_syscalls(parent))
		return;
	watch_of(child)->calls = WATCHED_CALLS;
	watch_of(child)->until_us = g_get_monotonic_time() + WATCHED_US;
}

void debuggers_poll(struct tracer *tracer, int64_t now)
{
	FOR_EACH_SPACE (space, tracer) {
		struct thread *thread = space_first_thread(space);

		if (watch_of(thread->process)->calls && now > watch_of(thread->process)->until_us) {
			watch_of(thread->process)->calls = 0;
			thread_stop_harmlessly(thread);
		}
	}
}
