#include "daemon/worker/ptrace/control/newborns.h"

#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/reports.h"

#include <string.h>

/* A creator reports within microseconds, unless it has to wait for a CPU. */
#define PATIENCE_US 100000

struct newborn {
	int status;
	int64_t since_us;
};

static DEFINE_PART(GHashTable, newborns_of, tracer, g_hash_table_new_full(NULL, NULL, NULL, g_free),
		   g_hash_table_unref);

bool newborns_add(struct tracer *tracer, pid_t tid, int status)
{
	/* Killed with its creator. An exec or a wait for its process hangs until it has gone. */
	if (report_event(status) == PTRACE_EVENT_EXIT) {
		g_hash_table_remove(newborns_of(tracer), GINT_TO_POINTER(tid));
		ptrace(PTRACE_DETACH, tid, NULL, NULL);
		return false;
	}
	g_hash_table_insert(newborns_of(tracer), GINT_TO_POINTER(tid),
			    PART_FROM(struct newborn, status, g_get_monotonic_time()));
	return true;
}

bool newborns_take(struct tracer *tracer, pid_t tid, int *status)
{
	const struct newborn *newborn =
		g_hash_table_lookup(newborns_of(tracer), GINT_TO_POINTER(tid));

	*status = newborn ? newborn->status : 0;
	return g_hash_table_remove(newborns_of(tracer), GINT_TO_POINTER(tid));
}

static bool may_be_creating(const struct thread *thread)
{
	struct task_status status;

	if (thread->stop != STOP_NONE || thread->vforking)
		return false;
	if (thread_stops_at_syscalls(thread))
		return thread->call.inside &&
		       (thread->call.is_compat ||
			syscall_traits(thread->call.number)->effects & EFFECT_NEW_TASK);
	return procfs_read_status(thread, &status) && strchr("RDt", status.state);
}

static bool any_may_be_creating(const struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer)
		if (may_be_creating(thread))
			return true;
	return false;
}

void newborns_release_orphans(struct tracer *tracer, int64_t now)
{
	GHashTableIter iterator;
	void *tid, *newborn;

	g_hash_table_iter_init(&iterator, newborns_of(tracer));
	while (g_hash_table_iter_next(&iterator, &tid, &newborn)) {
		int64_t age = now - ((struct newborn *)newborn)->since_us;

		/* A thread that merely computes looks like a creator, unless its calls are seen. */
		if (age < PATIENCE_US || (age < 20 * PATIENCE_US && any_may_be_creating(tracer)))
			continue;
		ptrace(PTRACE_DETACH, GPOINTER_TO_INT(tid), NULL, NULL);
		g_hash_table_iter_remove(&iterator);
		if (tracer->job->request->follow && !tracer->lingering)
			tracer_warn_once(
				tracer,
				"a child is not traced, as its parent was killed while it forked");
	}
}
