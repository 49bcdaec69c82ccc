#include "daemon/worker/ptrace/control/attach.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/control/stops.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/control/wait.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <dirent.h>
#include <fcntl.h>

/*
 * How long the others are held for a thread that is slow to stop. It may be waiting for one of
 * them, as for a page from userfaultfd. It runs none of its own code before its stop.
 */
#define PATIENCE_US 50000
#define TRACE_OPTIONS                                                                             \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define STAT_FLAGS 9
/* The kernel's PF_IO_WORKER and PF_USER_WORKER: the threads of io_uring and vhost. */
#define KERNEL_WORKER_FLAGS 0x4010

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct census {
	unsigned seized, kernel_workers;
};

/* Older kernels give those bits to a thread that runs a virtual CPU, which blocks fewer signals. */
static bool is_kernel_worker(const struct thread *thread)
{
	struct task_status status;

	return procfs_read_stat_field(thread, STAT_FLAGS) & KERNEL_WORKER_FLAGS &&
	       procfs_read_status(thread, &status) && blocks_all_but(status.blocked, 0);
}

/* NULL if it has no thread of ours, as each would have it. */
static struct space *space_of(const struct tracer *tracer, const struct process *process)
{
	for (const GList *link = tracer->spaces.tail; link && process->threads > 1;
	     link = link->prev)
		FOR_EACH_THREAD (thread, (struct space *)link->data)
			if (thread->process == process)
				return link->data;
	return NULL;
}

/* A child of vfork has its parent's. */
static struct space *space_for(const struct tracer *tracer, const struct process *process,
			       pid_t tid)
{
	if (process->threads > 1)
		return space_of(tracer, process);
	FOR_EACH_SPACE (space, tracer)
		if (!space_first_thread(space)->process->unwanted &&
		    gate_share_memory(tracer->job->gate, space_first_thread(space)->tid, tid))
			return space;
	return NULL;
}

static bool seize(struct tracer *tracer, struct process *process, pid_t tid, struct census *census,
		  GError **error)
{
	g_autoptr(GError) refusal = NULL;
	bool seized = false;

	/* They run no code of the program's, and nothing can be injected into them. */
	if (is_kernel_worker(&(struct thread){.process = process, .tid = tid})) {
		census->kernel_workers++;
		return true;
	}

	bool allowed = gate_admit_thread(tracer->job->gate, g_hash_table_size(tracer->threads),
					 &refusal) &&
		       gate_seize(tracer->job->gate, process->directory, tid, TRACE_OPTIONS,
				  &seized, &refusal);

	if (seized) {
		tasks_add(tracer, process, space_for(tracer, process, tid), tid);
		census->seized++;
	}
	if (allowed || refusal->code == ERROR_GONE)
		return true;
	process->forbidden = seized;
	g_propagate_error(error, g_steal_pointer(&refusal));
	return false;
}

static bool seize_listed(struct tracer *tracer, struct process *process, struct census *census,
			 GError **error)
{
	int fd = openat(process->directory, "task", O_DIRECTORY | O_RDONLY | O_CLOEXEC);
	g_autoptr(DIR) tasks = fd < 0 ? NULL : fdopendir(fd);
	g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));

	for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (tid > 0 && !thread_find(tracer, tid))
			g_array_append_val(tids, tid);
	}
	for (unsigned i = 0; i < tids->len; i++)
		if (!seize(tracer, process, g_array_index(tids, pid_t, i), census, error))
			return false;
	return true;
}

/* A call that an interrupt wakes stays spoilt until its stop is handled, so that is not put off. */
static void stop_unseen(struct tracer *tracer)
{
	unsigned count;
	g_autofree void **tids = g_hash_table_get_keys_as_array(tracer->threads, &count);

	for (unsigned i = 0; i < count && !tracer->ending; i++) {
		struct thread *thread = thread_find(tracer, GPOINTER_TO_INT(tids[i]));

		if (!thread || thread->seen || thread->interrupted || thread_is_sleeper(thread))
			continue;
		thread_stop_harmlessly(thread);
		wait_take_stops(tracer);
	}
}

static unsigned count_unparked(const struct tracer *tracer)
{
	unsigned count = 0;

	FOR_EACH_TRACEE (thread, tracer)
		count +=
			!thread->parked && !thread_is_sleeper(thread) && !thread->process->unwanted;
	return count;
}

static void wait_until_parked(struct tracer *tracer)
{
	int64_t give_up = 0;

	for (unsigned left, before = UINT_MAX; (left = count_unparked(tracer));
	     before = MIN(before, left)) {
		if (left < before)
			give_up = g_get_monotonic_time() + PATIENCE_US;
		else if (g_get_monotonic_time() > give_up)
			return;
		wait_for_many(tracer);
	}
}

/* All that can be told before any thread is touched. */
static bool vet_untouched(struct tracer *tracer, struct process *process, bool is_optional,
			  GError **error)
{
	struct space *space = space_of(tracer, process);
	struct thread *thread = space_first_thread(space);
	struct task_status status;

	if (space->memory >= 0 || !procfs_read_status(thread, &status))
		return true;
	trap_note_ignored(process, status.ignored & signal_bit(SIGTRAP));
	space_look_into(thread);

	const char *obstacle = space->driver->vet ? space->driver->vet(thread) : NULL;

	if (obstacle && !is_optional)
		thread_give_up(thread, obstacle);
	if (!obstacle || !is_optional)
		return true;
	process->unwanted = true;
	space->driver = &idle_driver;
	stop_unseen(tracer);
	return fail(error, ERROR_UNSUPPORTED, "cannot trace process %d: %s", process->pid,
		    obstacle);
}

static unsigned count_live_threads(struct process *process)
{
	struct thread leader = {.process = process, .tid = process->pid};
	struct task_status status;

	if (!procfs_read_status(&leader, &status))
		return 0;
	return status.threads - (status.state == 'Z');
}

/*
 * A listing of /proc/PID/task can miss a thread that was started by one which then exited. Only a
 * count that matches proves that none is left: no thread of ours can exit without our knowing.
 */
static bool seize_all(struct tracer *tracer, struct process *process, bool is_optional,
		      GError **error)
{
	while (!tracer->ending) {
		struct census census = {0};

		if (!seize_listed(tracer, process, &census, error) ||
		    (census.seized && !vet_untouched(tracer, process, is_optional, error)))
			return false;
		if (process->launching)
			break;
		if (census.seized && !tracer->ending) {
			stop_unseen(tracer);
			wait_until_parked(tracer);
		}
		/* The caller's reference counts as one. */
		if (count_live_threads(process) <= process->threads - 1 + census.kernel_workers)
			break;
		if (!census.seized && process->threads > 1)
			wait_for_anything(tracer);
		tracer->ending |= link_should_stop(tracer->job->link);
	}
	return true;
}

static bool vet_process(struct tracer *tracer, struct process *process, GError **error)
{
	const struct space *space = space_of(tracer, process);

	if (!space)
		return tracer->ending ||
		       fail(error, ERROR_GONE, "process %d ended before it could be traced",
			    process->pid);

	struct thread *thread = space_pick_thread(space);

	if (thread && !registers_are_64_bit(&thread->regs))
		return fail(error, ERROR_UNSUPPORTED,
			    "process %d is a 32-bit program; only 64-bit ones can be traced",
			    process->pid);
	return true;
}

bool attach_process(struct tracer *tracer, struct process *process, bool is_optional,
		    GError **error)
{
	return seize_all(tracer, process, is_optional, error) &&
	       vet_process(tracer, process, error);
}
