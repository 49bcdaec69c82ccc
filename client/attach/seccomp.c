#include "client/attach/seccomp.h"

#include "client/attach/injected_calls.h"
#include "common/cleanup.h"
#include "common/proc/status.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* -1 if it has gone. */
static long filter_count(pid_t tid)
{
	struct task_status status;

	return task_status_of(tid, &status, NULL) ? (long)status.seccomp_filters : -1;
}

bool has_seccomp_filter(void)
{
	return filter_count(getpid()) > 0;
}

bool own_filter_allows_injection(void)
{
	int status = -1;
	pid_t child = fork();

	if (child == 0) {
		/* Being killed is an answer, not a crash to keep. The limit does not stop a pipe.
		 */
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		prctl(PR_SET_DUMPABLE, 0);
		_exit(try_injected_calls() != NULL);
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

/* The process and its ancestors, for as long as they have this many filters. */
static GHashTable *lineage(pid_t pid, long filters)
{
	GHashTable *pids = g_hash_table_new(NULL, NULL);
	struct task_status status;

	while (task_status_of(pid, &status, NULL) && status.seccomp_filters == filters &&
	       g_hash_table_add(pids, GINT_TO_POINTER(pid)))
		pid = status.parent;
	return pids;
}

static bool all_threads_have(pid_t pid, long filters)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);

	for (const char *name; tasks && (name = g_dir_read_name(tasks));)
		if (filter_count((pid_t)strtol(name, NULL, 10)) > filters)
			return false;
	return tasks != NULL;
}

/*
 * Filters are inherited and never removed. So if a common ancestor has as many as we and the target
 * have, all three have the same ones, unless that ancestor added one between its two forks.
 */
bool shares_own_filter(pid_t pid)
{
	long filters = filter_count(getpid());
	g_autoptr(GHashTable) ours = lineage(getpid(), filters);
	g_autoptr(GHashTable) theirs = lineage(pid, filters);
	GHashTableIter each;
	void *ancestor;

	g_hash_table_iter_init(&each, theirs);
	while (g_hash_table_iter_next(&each, &ancestor, NULL))
		if (g_hash_table_contains(ours, ancestor))
			return all_threads_have(pid, filters);
	return false;
}
