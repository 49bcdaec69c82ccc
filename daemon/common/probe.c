#include "daemon/common/probe.h"

#include <errno.h>
#include <unistd.h>

static bool check_not_ours(const struct rights *rights, const struct task_status *status,
			   GError **error)
{
	if (status->pid == getpid() ||
	    (rights->server && (status->pid == rights->server || status->parent == rights->server)))
		return fail(error, ERROR_REFUSED,
			    "process %d is part of tracerd, which cannot trace itself; "
			    "name another process",
			    status->pid);
	if (status->pid == rights->peer.pid)
		return fail(error, ERROR_REFUSED,
			    "process %d is the client itself, which cannot read its own trace "
			    "while it is held; name another process",
			    status->pid);
	return true;
}

/* The kernel's own check lets the owner of a user namespace at every uid inside it. */
static bool check_ids(const struct peer *peer, const struct task_status *status, GError **error)
{
	for (int i = 0; i < 3; i++) {
		if (status->uids[i] != peer->uid)
			return fail(error, ERROR_REFUSED,
				    "process %d belongs to another user (uid %u, and you are %u); "
				    "trace it as that user or as root",
				    status->pid, status->uids[i], peer->uid);
	}
	for (int i = 0; i < 3; i++) {
		if (status->gids[i] != peer->gid)
			return fail(error, ERROR_REFUSED,
				    "process %d runs with another group (gid %u, and yours is %u); "
				    "trace it with that group (see sg(1)) or as root",
				    status->pid, status->gids[i], peer->gid);
	}
	return true;
}

static bool explain_denial(const struct task_status *status, GError **error)
{
	if (status->permitted_capabilities)
		return fail(error, ERROR_REFUSED,
			    "process %d holds capabilities; trace it as root, with CAP_SYS_PTRACE",
			    status->pid);
	return fail(error, ERROR_REFUSED,
		    "process %d is not dumpable (it changed its ids, runs an unreadable file or "
		    "asked not to be), or a security module guards it; trace it as root",
		    status->pid);
}

/*
 * Reading the exe link makes the kernel apply ptrace's rules, without Yama's: the same ids,
 * dumpable, no capability that we lack, and any security module.
 */
bool probe_thread(const struct rights *rights, int directory, pid_t tid, struct task_status *status,
		  GError **error)
{
	g_autofree char *exe = g_strdup_printf("task/%d/exe", tid);
	char first;
	int denial = readlinkat(directory, exe, &first, 1) < 0 ? errno : 0;

	if (!task_status_read(directory, tid, status, error))
		return false;
	if (!status->has_memory)
		return fail(error, ERROR_GONE, "thread %d has exited", tid);
	if (!check_not_ours(rights, status, error))
		return false;
	if (!rights->peer.administrator && !check_ids(&rights->peer, status, error))
		return false;
	/* The path is formatted only once access is granted. */
	if (denial == 0 || denial == ENAMETOOLONG)
		return true;
	if (denial == EACCES || denial == EPERM)
		return explain_denial(status, error);
	errno = denial == ENOENT ? ESRCH : denial;
	return fail_errno(error, "cannot check thread %d", tid);
}

/* A 32-bit auxiliary vector has its first value where a 64-bit one has the top of a small type. */
static bool is_32_bit(int directory, pid_t tid)
{
	g_autofree char *name = g_strdup_printf("task/%d/auxv", tid);
	g_autoptr(GString) vector = proc_read(directory, name, sizeof(uint64_t));

	return vector && vector->len == sizeof(uint64_t) &&
	       memcmp(vector->str + 4, "\0\0\0", 4) != 0;
}

static bool is_kernel_thread(int directory)
{
	enum {
		PF_KTHREAD = 0x200000,
		FLAGS_AFTER_NAME = 7
	};
	g_autoptr(GString) stat = proc_read(directory, "stat", 1024);
	const char *rest = stat ? strrchr(stat->str, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(rest ? rest : "", " ", -1);

	return g_strv_length(fields) > FLAGS_AFTER_NAME &&
	       strtoul(fields[FLAGS_AFTER_NAME], NULL, 10) & PF_KTHREAD;
}

static bool explain_no_thread(int directory, const struct task_status *status, GError **error)
{
	if (is_kernel_thread(directory))
		return fail(error, ERROR_UNSUPPORTED,
			    "process %d (%s) is a kernel thread, with no user code to trace; "
			    "use perf or ftrace",
			    status->pid, status->name);
	return fail(
		error, ERROR_GONE,
		"process %d is a zombie: it has exited, and its parent %d has not collected it; "
		"run it again with `trace-attach -- COMMAND`",
		status->pid, status->parent);
}

bool probe_process(const struct rights *rights, int directory, pid_t pid,
		   struct task_status *status, GError **error)
{
	struct task_status leader;
	pid_t tid;

	if (!task_status_read(directory, 0, &leader, error))
		return false;
	if (leader.pid != pid)
		return fail(error, ERROR_UNSUPPORTED,
			    "%d is a thread of process %d; name %d, which traces all its threads",
			    pid, leader.pid, leader.pid);
	for (;;) {
		g_autoptr(GError) cause = NULL;

		tid = find_live_thread(directory);
		if (!tid)
			return explain_no_thread(directory, &leader, error);
		if (probe_thread(rights, directory, tid, status, &cause))
			break;
		/* A thread that has just exited says nothing about the others. */
		if (cause->code != ERROR_GONE || find_live_thread(directory) == tid) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return false;
		}
	}
	return !is_32_bit(directory, tid) ||
	       fail(error, ERROR_UNSUPPORTED,
		    "process %d is a 32-bit program; only x86-64 ones can be traced, so build it "
		    "with -m64",
		    pid);
}
