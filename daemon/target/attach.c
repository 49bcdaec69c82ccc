#include "daemon/target/attach.h"

#include "common/cleanup.h"
#include "daemon/target/core_dump.h"
#include "daemon/target/locality.h"
#include "daemon/target/procfs.h"
#include "daemon/target/spaces.h"
#include "daemon/target/tasks.h"
#include "daemon/target/wait.h"

#include <dirent.h>
#include <fcntl.h>

/* A thread that the kernel will not wake, as on a dead file server, is waited for this long. */
#define ATTACH_PATIENCE_US (1 * G_USEC_PER_SEC)
#define DETACH_PATIENCE_US (5 * G_USEC_PER_SEC)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

struct census {
	unsigned seized, unseizable;
};

static bool seize(struct tracer *tracer, struct process *process, pid_t tid, struct census *census,
		  GError **error)
{
	g_autoptr(GError) refusal = NULL;
	bool seized = false;
	bool allowed = gate_admit_thread(tracer->job->gate, g_hash_table_size(tracer->threads),
					 &refusal) &&
		       gate_seize(tracer->job->gate, process->directory, tid, TRACE_OPTIONS,
				  &seized, &refusal);

	if (seized) {
		tasks_add(tracer, process, tracer->spaces->len ? tracer->spaces->pdata[0] : NULL,
			  tid);
		census->seized++;
	} else {
		census->unseizable++;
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

		if (tid > 0 && !tasks_find(tracer, tid))
			g_array_append_val(tids, tid);
	}
	for (unsigned i = 0; i < tids->len; i++)
		if (!seize(tracer, process, g_array_index(tids, pid_t, i), census, error))
			return false;
	return true;
}

/*
 * A call that an interrupt wakes stays spoilt until its stop is handled, and for good if the worker
 * is killed by then. So whatever takes time is done first.
 */
static void interrupt_unseen(struct space *space)
{
	FOR_EACH_THREAD (thread, space) {
		space_look_into(thread);
		if (!thread->seen && !thread->interrupted)
			thread_interrupt(thread);
	}
}

/* A vfork parent cannot stop before its child has gone on, and the child may be parked. */
static bool all_are_parked(const struct tracer *tracer, bool patient)
{
	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		const struct space *space = tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space)
			if (!thread->parked && (thread->in_engine || patient) &&
			    !(thread->vforking && space_pick_thread(space)))
				return false;
	}
	return true;
}

static void wait_until_parked(struct tracer *tracer, int64_t patience_us)
{
	int64_t give_up = g_get_monotonic_time() + patience_us;

	while (!all_are_parked(tracer, g_get_monotonic_time() < give_up))
		wait_for_anything(tracer);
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
 * count that matches while all known threads stand still proves that none is left.
 */
static bool seize_all(struct tracer *tracer, struct process *process, GError **error)
{
	while (!tracer->ending) {
		struct census census = {0};

		if (!seize_listed(tracer, process, &census, error))
			return false;
		if (process->launching)
			break;
		if (census.seized) {
			interrupt_unseen(tracer->spaces->pdata[0]);
			wait_until_parked(tracer, ATTACH_PATIENCE_US);
		}
		/* The caller's reference counts as one. */
		if (count_live_threads(process) <= process->threads - 1)
			break;
		if (!census.seized && census.unseizable && process->threads > 1)
			wait_for_anything(tracer);
		tracer->ending |= link_should_stop(tracer->job->link);
	}
	return true;
}

static bool vet_process(struct tracer *tracer, struct process *process, GError **error)
{
	const struct space *space = tracer->spaces->len ? tracer->spaces->pdata[0] : NULL;
	struct task_status status;

	if (!space)
		return tracer->ending ||
		       fail(error, ERROR_GONE, "process %d ended before it could be traced",
			    process->pid);

	struct thread *thread = space_pick_thread(space);

	if (thread && thread->regs.cs != USER_CODE_SEGMENT_64)
		return fail(error, ERROR_UNSUPPORTED,
			    "process %d is a 32-bit program; only 64-bit ones can be traced",
			    process->pid);
	if (procfs_read_status(space->threads.head->data, &status)) {
		process->trap.ignored = status.ignored & signal_bit(SIGTRAP);
		if (tracer->job->request->seccomp_vouched)
			tracer->vouched_filters = status.seccomp_filters;
	}
	return true;
}

bool attach_all(struct tracer *tracer, GError **error)
{
	const struct request *request = tracer->job->request;
	int directory = fcntl(gate_process_directory(tracer->job->gate), F_DUPFD_CLOEXEC, 0);

	if (directory < 0)
		return fail_errno(error, "open /proc/%d", request->pid);

	struct process *process = process_new(request->pid, directory);

	process->launching = request->launched;
	process->threads++;
	tracer->holding = true;

	bool attached = seize_all(tracer, process, error) && vet_process(tracer, process, error);

	tracer->holding = false;
	process->threads--;
	process_free_if_empty(process);
	return attached;
}

static void detach_parked(struct tracer *tracer)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		struct space *space = tracer->spaces->pdata[i];

		space_close(space);
		FOR_EACH_THREAD (thread, space)
			if (thread->parked)
				trap_restore(thread);
		FOR_EACH_THREAD (thread, space) {
			if (!thread->parked)
				continue;
			locality_end_thread(thread, false);
			thread_run(thread, PTRACE_DETACH, 0);
			g_ptr_array_add(gone, thread);
		}
	}
	/* Ending a stream can wait on a slow client, so it comes once all are running again. */
	for (unsigned i = 0; i < gone->len; i++)
		tasks_remove(gone->pdata[i], TRACERD_END_DETACHED, 0);
}

void detach_all(struct tracer *tracer)
{
	g_autoptr(GList) threads = g_hash_table_get_values(tracer->threads);

	tracer->holding = tracer->ending = true;
	for (unsigned i = 0; i < tracer->spaces->len; i++)
		core_dump_go_ahead(tracer->spaces->pdata[i]);
	for (const GList *link = threads; link; link = link->next)
		if (!((struct thread *)link->data)->parked)
			thread_interrupt(link->data);

	for (unsigned before = UINT_MAX; g_hash_table_size(tracer->threads) < before;) {
		wait_until_parked(tracer, DETACH_PATIENCE_US);
		before = g_hash_table_size(tracer->threads);
		detach_parked(tracer);
	}

	/* These are native and deep in the kernel, which detaches them when the worker exits. */
	g_autoptr(GList) stuck = g_hash_table_get_values(tracer->threads);
	g_autoptr(GList) newborn = g_hash_table_get_keys(tracer->newborn);

	for (const GList *link = stuck; link; link = link->next)
		tasks_remove(link->data, TRACERD_END_DETACHED, 0);
	for (const GList *link = newborn; link; link = link->next)
		ptrace(PTRACE_DETACH, GPOINTER_TO_INT(link->data), NULL, NULL);
}
