#include "daemon/worker/ptrace/control/children.h"

#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/state/reports.h"
#include "daemon/worker/ptrace/state/rseq.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

/* The pid cannot be reused while its process is our tracee. */
static struct thread *add_process(struct thread *parent, pid_t pid, uint64_t flags)
{
	struct tracer *tracer = parent->tracer;
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct process *process = process_new(pid, open(path, O_DIRECTORY | O_RDONLY | O_CLOEXEC));

	process->unwanted = !tracer->job->request->follow || parent->process->launching ||
			    parent->process->unwanted || tracer->ending;
	trap_inherit(process, parent->process);
	seccomp_inherit(process, parent->process);
	debuggers_note_child(parent, process, flags);
	return tasks_add(tracer, process,
			 flags & CLONE_VM && !process->unwanted ? parent->space : NULL, pid);
}

struct thread *children_note_clone(struct thread *parent)
{
	struct tracer *tracer = parent->tracer;
	uint64_t flags = thread_clone_flags(parent);
	GError *error = NULL;
	unsigned long message;

	if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &message) < 0) {
		parent->stop = STOP_NONE;
		return NULL;
	}

	pid_t tid = (pid_t)message;
	/* While attaching, the thread may have been found in /proc first. */
	struct thread *child = thread_find(tracer, tid);

	if (!child)
		child = flags & CLONE_THREAD
				? tasks_add(tracer, parent->process, parent->space, tid)
				: add_process(parent, tid, flags);
	child->creator = parent->tid;
	/* A fork inherits the area, and a thread starts without. */
	if (!child->seen && !(flags & CLONE_VM))
		*rseq_of(child) = *rseq_of(parent);
	else if (!child->seen && flags & CLONE_THREAD)
		rseq_of(child)->is_known = true;
	NOTIFY(parent, ON_CLONE, .child = child, .flags = flags);
	if (!child->process->unwanted && thread_probe(child) &&
	    !gate_admit_thread(tracer->job->gate, g_hash_table_size(tracer->threads) - 1, &error))
		tracer_fail(tracer, error);
	return child;
}

/* A new image that cannot be traced goes free. The user asked for this trace, so is told. */
static void vet_new_image(struct thread *thread)
{
	g_autoptr(GError) refusal = NULL;
	struct tracer *tracer = thread->tracer;

	if (gate_probe(tracer->job->gate, thread->process->directory, thread->tid, &refusal) &&
	    !registers_are_64_bit(&thread->regs))
		fail(&refusal, ERROR_UNSUPPORTED,
		     "process %d runs a 32-bit program, and only 64-bit ones can be traced",
		     thread->tid);
	if (!refusal || refusal->code == ERROR_GONE)
		return;
	thread->process->forbidden = true;
	if (thread->process->unwanted)
		return;
	thread->process->unwanted = true;
	if (!tracer->has_begun) {
		tracer_fail(tracer, g_steal_pointer(&refusal));
		return;
	}
	link_warn(tracer->job->link, "not traced after its exec: %s", refusal->message);
	if (thread->tid == tracer->job->request->pid)
		link_set_footer(tracer->job->link, "end", json_string("refused"));
}

/* The thread that called exec now has the pid as its tid, and the old leader has vanished. */
void children_note_exec(struct tracer *tracer, pid_t pid)
{
	unsigned long former = pid;

	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);

	struct thread *caller = thread_find(tracer, (pid_t)former),
		      *leader = thread_find(tracer, pid);
	if (!caller) {
		ptrace(PTRACE_DETACH, pid, NULL, NULL);
		return;
	}

	struct process *process = caller->process;
	bool was_launching = process->launching, inside = caller->call.inside;

	process->threads++;
	process->launching = false;
	if (leader && leader != caller)
		tasks_remove(leader, TRACERD_END_EXEC, 0);
	tasks_remove(caller, TRACERD_END_EXEC, 0);

	struct thread *thread = tasks_add(tracer, process, NULL, pid);

	process->threads--;
	thread->space->follows_calls = FOR_LOADER;
	thread->tid_before_exec = was_launching ? 0 : (pid_t)former;
	thread->call = (struct call){.number = SYS_execve, .inside = inside};
	if (!thread_note_stop(thread, SIGTRAP | PTRACE_EVENT_EXEC << 8))
		return;
	vet_new_image(thread);
	thread_detour(thread, 0);
}

/* Let go here, the thread needs no collecting, and its parent hears of it without our help. */
void children_note_exit(struct thread *thread)
{
	unsigned long status = 0;

	ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &status);
	space_drop_thread(thread);
	NOTIFY(thread, ON_LEAVE, .status = (int)status);
	thread_run(thread, PTRACE_DETACH, 0);
	tasks_remove(thread, TRACERD_END_EXITED, (int)status);
}
