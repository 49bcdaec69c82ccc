#include "daemon/target/tasks.h"

#include "common/cleanup.h"
#include "daemon/target/core_dump.h"
#include "daemon/target/debuggers.h"
#include "daemon/target/locality.h"
#include "daemon/target/procfs.h"
#include "daemon/target/sleepers.h"
#include "daemon/target/spaces.h"
#include "daemon/target/stops.h"
#include "daemon/target/wait.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct process *process_new(pid_t pid, int directory)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){
		.pid = pid,
		.directory = directory,
		.filters = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
	return process;
}

void process_free_if_empty(struct process *process)
{
	if (process->threads)
		return;
	close_fd(&process->directory);
	g_ptr_array_unref(process->filters);
	g_free(process);
}

struct thread *tasks_find(const struct tracer *tracer, pid_t tid)
{
	return g_hash_table_lookup(tracer->threads, GINT_TO_POINTER(tid));
}

struct thread *tasks_add(struct tracer *tracer, struct process *process, struct space *space,
			 pid_t tid)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->tracer = tracer;
	thread->process = process;
	thread->tid = tid;
	process->threads++;
	g_hash_table_insert(tracer->threads, GINT_TO_POINTER(tid), thread);
	space_add_thread(space ? space : space_new(thread), thread);
	return thread;
}

static uint32_t number_thread(struct thread *thread)
{
	if (!thread->number)
		thread->number =
			1 + writer_number_thread(thread->tracer->job->writer, thread->process->pid,
						 thread->tid, thread->space->id);
	return thread->number - 1;
}

void tasks_start(struct thread *thread)
{
	struct tracer *tracer = thread->tracer;
	struct writer *writer = tracer->job->writer;
	g_autofree char *name = procfs_read_text(thread, "comm");
	const uint64_t start[] = {thread->creator, thread->regs.rsp, thread->regs.rip};
	struct stream *stream =
		stream_open_numbered(writer, number_thread(thread), thread->tid, ticks_now());

	recorder_open(&thread->recorder, writer, &tracer->windows, stream);
	if (tracer->job->request->watch && tracer->job->request->mode != MODE_WATCH)
		thread->recorder.filter = filter_new(writer, &thread->space->watches);
	thread->started = true;
	stream_event(stream, TRACERD_THREAD_START, start, G_N_ELEMENTS(start), name, strlen(name));
	if (thread->tid_before_exec) {
		g_autofree char *path = procfs_read_link(thread, "exe");

		stream_event(stream, TRACERD_EXEC, &(uint64_t){thread->tid_before_exec}, 1, path,
			     strlen(path));
	}
	if (!thread->space->announced) {
		thread->space->announced = true;
		maps_announce(thread, 0, USER_ADDRESS_END);
	}
	locality_start_thread(thread);
}

void tasks_end_stream(struct thread *thread, enum tracerd_thread_end how, int status)
{
	space_drop_thread(thread);
	sleepers_remove(thread);
	if (!thread->started)
		return;
	recorder_stamp(&thread->recorder);
	recorder_close(&thread->recorder, how, status);
	thread->started = false;
}

void tasks_remove(struct thread *thread, enum tracerd_thread_end how, int status)
{
	wait_interrupt_at(thread, 0);
	core_dump_is_off(thread);
	tasks_end_stream(thread, how, status);
	g_hash_table_remove(thread->tracer->threads, GINT_TO_POINTER(thread->tid));
	space_remove_thread(thread);
	thread->process->threads--;
	process_free_if_empty(thread->process);
	g_free(thread);
}

void tasks_detach(struct thread *thread)
{
	thread_run(thread, PTRACE_DETACH, 0);
	tasks_remove(thread, TRACERD_END_DETACHED, 0);
}

static bool probe(struct thread *thread, GError **refusal)
{
	g_autoptr(GError) error = NULL;

	if (gate_probe(thread->tracer->job->gate, thread->process->directory, thread->tid,
		       &error) ||
	    error->code == ERROR_GONE)
		return true;
	*refusal = g_steal_pointer(&error);
	return false;
}

bool tasks_probe(struct thread *thread)
{
	g_autoptr(GError) refusal = NULL;

	if (probe(thread, &refusal))
		return true;

	g_autofree char *explanation = g_strconcat("the trace ends here: ", refusal->message, NULL);

	tracer_end(thread->tracer, "refused", explanation);
	return false;
}

void tasks_probe_unwatched(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		const struct space *space = tracer->spaces->pdata[i];

		if (space->opened && !space->ops->stops_at_syscalls)
			FOR_EACH_THREAD (thread, space) {
				tasks_probe(thread);
				sleep_note(thread);
			}
	}
}

static uint64_t clone_flags(const struct thread *parent, int event)
{
	static const uint64_t i386_clone = 120;
	const struct user_regs_struct *regs = &parent->regs;
	uint64_t first = parent->call.i386 ? (uint32_t)regs->rbx : regs->rdi, flags = 0;

	if (regs->orig_rax == SYS_clone3)
		space_read(parent->space, first, &flags, sizeof(flags));
	else if (regs->orig_rax == (parent->call.i386 ? i386_clone : SYS_clone))
		flags = first;
	else if (event == PTRACE_EVENT_VFORK)
		flags = CLONE_VM | CLONE_VFORK;
	return flags;
}

static void *copy_filter(const void *filter, G_GNUC_UNUSED void *context)
{
	return g_bytes_ref((GBytes *)filter);
}

/* The pid cannot be reused while its process is our tracee. */
static struct thread *add_process(struct thread *parent, pid_t pid, uint64_t flags)
{
	struct tracer *tracer = parent->tracer;
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	struct process *process = process_new(pid, open(path, O_DIRECTORY | O_RDONLY | O_CLOEXEC));

	process->unwanted = !tracer->job->request->follow || parent->process->launching ||
			    parent->process->unwanted || tracer->ending;
	process->trap = parent->process->trap;
	g_ptr_array_extend(process->filters, parent->process->filters, copy_filter, NULL);
	debuggers_note_child(parent, process, flags);
	if (parent->started)
		STREAM_EVENT(parent->recorder.stream, TRACERD_FORK, pid, flags);
	return tasks_add(tracer, process,
			 flags & CLONE_VM && !process->unwanted ? parent->space : NULL, pid);
}

void tasks_note_child(struct thread *parent, int event)
{
	struct tracer *tracer = parent->tracer;
	uint64_t flags = clone_flags(parent, event);
	g_autoptr(GError) error = NULL;
	unsigned long message;
	void *status;

	if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &message) < 0) {
		parent->stop = STOP_NONE;
		return;
	}

	pid_t tid = (pid_t)message;
	struct thread *child = tasks_find(tracer, tid);

	/* While attaching, the thread may have been found in /proc first. */
	if (!child)
		child = flags & CLONE_THREAD
				? tasks_add(tracer, parent->process, parent->space, tid)
				: add_process(parent, tid, flags);
	child->creator = parent->tid;
	/* Threads first stop in any order, but reports number them as the program made them. */
	if (parent->started && flags & CLONE_THREAD)
		number_thread(child);
	if (!child->process->unwanted && tasks_probe(child) &&
	    !gate_admit_thread(tracer->job->gate, g_hash_table_size(tracer->threads) - 1, &error))
		tracer_fail(tracer, g_steal_pointer(&error));

	/* Its parent may be a debugger, whose next call we would not see. */
	bool goes_first = child->process->unwanted && !thread_stops_at_syscalls(parent);

	if (!goes_first)
		thread_resume(parent);
	if (g_hash_table_steal_extended(tracer->newborn, GINT_TO_POINTER(tid), NULL, &status))
		stops_handle(tracer, tid, GPOINTER_TO_INT(status));
	else if (!wait_can_hear_from(tid))
		tasks_remove(child, TRACERD_END_EXITED, SIGKILL);
	else if (goes_first)
		wait_hurry(child);
	if (goes_first)
		thread_resume(parent);
	parent->vforking = event == PTRACE_EVENT_VFORK;
}

/* A new image that cannot be traced goes free. The user asked for this trace, so is told. */
static void vet_new_image(struct thread *thread)
{
	g_autoptr(GError) refusal = NULL;
	struct tracer *tracer = thread->tracer;

	if (probe(thread, &refusal) && thread->regs.cs != USER_CODE_SEGMENT_64)
		fail(&refusal, ERROR_UNSUPPORTED,
		     "process %d runs a 32-bit program, and only 64-bit ones can be traced",
		     thread->tid);
	if (!refusal)
		return;
	thread->process->forbidden = true;
	if (thread->process->unwanted)
		return;
	thread->process->unwanted = true;
	if (!tracer->trace_started) {
		tracer_fail(tracer, g_steal_pointer(&refusal));
		return;
	}
	link_warn(tracer->job->link, "not traced after its exec: %s", refusal->message);
	if (thread->tid == tracer->job->request->pid)
		link_set_footer(tracer->job->link, "end", json_string("refused"));
}

/* The thread that called exec now has the pid as its tid, and the old leader has vanished. */
void tasks_note_exec(struct tracer *tracer, pid_t pid)
{
	unsigned long former = pid;

	ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former);

	struct thread *caller = tasks_find(tracer, (pid_t)former),
		      *leader = tasks_find(tracer, pid);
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
	if (!stops_note(thread, SIGTRAP | PTRACE_EVENT_EXEC << 8))
		return;
	vet_new_image(thread);
	thread_detour(thread, 0);
}

/* Let go here, the thread needs no collecting, and its parent hears of it without our help. */
void tasks_note_exit(struct thread *thread)
{
	unsigned long status = 0;

	ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &status);
	space_drop_thread(thread);
	locality_end_thread(thread, true);
	thread_run(thread, PTRACE_DETACH, 0);
	tasks_remove(thread, TRACERD_END_EXITED, (int)status);
}

void tasks_note_death(struct tracer *tracer, pid_t tid, const siginfo_t *report)
{
	struct thread *thread = tasks_find(tracer, tid);

	g_hash_table_remove(tracer->newborn, GINT_TO_POINTER(tid));
	if (thread)
		tasks_remove(thread, TRACERD_END_EXITED,
			     report->si_code == CLD_EXITED ? W_EXITCODE(report->si_status, 0)
							   : report->si_status);
}
