#include "client/attach/seccomp.h"

#include "common/cleanup.h"
#include "common/proc/status.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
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

#define TRY(name, ...)                                            \
	({                                                        \
		long result = syscall(SYS_##name, ##__VA_ARGS__); \
		if (result == -1)                                 \
			return false;                             \
		result;                                           \
	})

/*
 * Makes each system call that a worker injects into a target, with like arguments: keep the two in
 * step. A filter may kill the caller, so that is a process to throw away.
 */
static bool try_injected_calls(void)
{
	int shared = MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE, tsc;
	long fd = TRY(memfd_create, "tracerd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* A free address. */
	long place = TRY(mmap, NULL, 2 * PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	TRY(munmap, place, 2 * PAGE_SIZE);
	TRY(mmap, place, PAGE_SIZE, PROT_READ | PROT_EXEC, shared, fd, 0);
	TRY(mmap, place + PAGE_SIZE, PAGE_SIZE, PROT_READ | PROT_WRITE, shared, fd, 0);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTFORK);
	TRY(madvise, place, 2 * PAGE_SIZE, MADV_DONTDUMP);
	TRY(mremap, place + PAGE_SIZE, PAGE_SIZE, PAGE_SIZE, 0);
	TRY(munlock, place, PAGE_SIZE);
	/* For kernels that tell a tracer less. These may fail, as long as they do not kill. */
	syscall(SYS_rseq, NULL, 0, 0, 0);
	syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, NULL, NULL);
	syscall(SYS_ioctl, fd, TCGETS, NULL);
	TRY(close, fd);
	TRY(getpid);
	TRY(prctl, PR_GET_TSC, &tsc, 0, 0, 0);
	TRY(rt_sigprocmask, SIG_SETMASK, NULL, NULL, sizeof(long));
	TRY(rt_sigaction, SIGTRAP, NULL, NULL, sizeof(long));
	return true;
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
		_exit(!try_injected_calls());
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

/* The last in the line of the process and its ancestors to have this many filters; or 0. */
static pid_t eldest_with(pid_t pid, long filters)
{
	struct task_status status;
	pid_t eldest = 0;

	for (; task_status_of(pid, &status, NULL) && status.seccomp_filters == filters;
	     pid = status.parent)
		eldest = pid;
	return eldest;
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
	pid_t ancestor = eldest_with(getpid(), filters);

	return filters != FILTERS_UNCOUNTED && ancestor && eldest_with(pid, filters) == ancestor &&
	       all_threads_have(pid, filters);
}
