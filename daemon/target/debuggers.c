#include "daemon/target/debuggers.h"

#include "daemon/target/procfs.h"
#include "daemon/target/release.h"
#include "daemon/target/sleepers.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define WATCHED_CALLS 64
#define WATCHED_US G_USEC_PER_SEC
/* How much stack a handler may use and still be known to be running. */
#define HANDLER_STACK_BYTES (1 << 20)

static bool is_in_crash_handler(const struct thread *thread)
{
	return thread->crash_handler_sp - thread->regs.rsp < HANDLER_STACK_BYTES;
}

/* The tid is as the caller's pid namespace has it. */
static struct thread *find_named(const struct thread *caller, pid_t tid)
{
	struct task_status status;

	for (unsigned i = 0; i < caller->tracer->spaces->len; i++) {
		const struct space *space = caller->tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space)
			if (thread->tid == tid ||
			    (procfs_read_status(thread, &status) && status.innermost_tid == tid))
				return thread;
	}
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
	const struct call *call = &thread->call;

	*flags = call->number == SYS_clone ? call->arguments[0] : 0;
	if (call->number == SYS_clone3)
		space_read(thread->space, call->arguments[0], flags, sizeof(*flags));
	return !(*flags & CLONE_THREAD) &&
	       (call->number == SYS_clone || call->number == SYS_clone3 ||
		call->number == SYS_fork || call->number == SYS_vfork);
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

	if (call->i386)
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

/* A program that it runs must be able to gain privilege, and its own children are not ours. */
static bool ends_watch(const struct call *call)
{
	return call->number == SYS_execve || call->number == SYS_execveat ||
	       call->number == SYS_clone || call->number == SYS_clone3 ||
	       call->number == SYS_fork || call->number == SYS_vfork;
}

bool debuggers_before_call(struct thread *thread)
{
	struct thread *wanted = find_wanted(thread);

	if (!wanted && thread->process->watched_calls && ends_watch(&thread->call))
		wanted = thread;
	if (wanted)
		release_before_call(thread, wanted->space);
	return wanted;
}

/* The loader sets up thread-local storage once it has mapped the libraries. */
static bool is_loading(const struct thread *thread)
{
	const struct region *code = maps_find(&thread->space->maps, thread->regs.rip);
	g_autofree char *program = procfs_read_link(thread, "exe");

	return !thread->regs.fs_base && code && strcmp(code->mapping.path, program) != 0;
}

void debuggers_after_call(struct thread *thread)
{
	if (thread->space->follows_calls & FOR_LOADER && thread->call.number != SYS_execve &&
	    !is_loading(thread))
		thread->space->follows_calls &= ~FOR_LOADER;
	if (thread->process->watched_calls)
		thread->process->watched_calls--;
	if (thread->call.number == SYS_rt_sigreturn || !is_in_crash_handler(thread))
		thread->crash_handler_sp = 0;
}

void debuggers_note_handler(struct thread *thread, int signal)
{
	if (signal_bit(signal) & CRASH_SIGNALS)
		thread->crash_handler_sp = thread->regs.rsp;
}

/* If the parent's calls are not seen, it could want the child while we still hold that. */
void debuggers_note_child(const struct thread *parent, struct process *child, uint64_t clone_flags)
{
	if (!child->unwanted || parent->process->unwanted || parent->process->launching ||
	    parent->tracer->ending || clone_flags & CLONE_VFORK ||
	    !thread_stops_at_syscalls(parent))
		return;
	child->watched_calls = WATCHED_CALLS;
	child->watched_until_us = g_get_monotonic_time() + WATCHED_US;
}

void debuggers_poll(struct tracer *tracer, int64_t now)
{
	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		struct thread *thread = space_first_thread(tracer->spaces->pdata[i]);

		if (thread->process->watched_calls && now > thread->process->watched_until_us) {
			thread->process->watched_calls = 0;
			thread_stop_harmlessly(thread);
		}
	}
}
