#include "common/proc/status.h"

#include "common/cleanup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/seccomp.h>

/* Enough for the 65,536 groups that a task can have. */
#define MAX_STATUS_SIZE (1 << 20)
#define MAX_NAMESPACE_DEPTH 33 /* the kernel's MAX_PID_NS_LEVEL, and the root */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

int proc_open(pid_t pid, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", pid);
	int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0 && (errno == ENOENT || errno == ESRCH))
		fail(error, ERROR_GONE,
		     "no such process: %d; `trace-attach --list` shows those that you can trace",
		     pid);
	else if (directory < 0)
		fail_errno(error, "cannot open %s", path);
	return directory;
}

GString *proc_read(int directory, const char *name, size_t limit)
{
	AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
	char buffer[4096];
	ssize_t count = 0;

	if (fd < 0)
		return NULL;

	GString *text = g_string_new(NULL);

	while (text->len < limit &&
	       (count = read(fd, buffer, MIN(sizeof(buffer), limit - text->len))) > 0)
		g_string_append_len(text, buffer, count);
	if (count >= 0)
		return text;
	g_string_free(text, true);
	return NULL;
}

/* The kernel escapes line breaks in Name, so a task cannot forge a line. */
static const char *field(const GString *status, const char *name)
{
	char label[32] = "\n";

	stpcpy(stpcpy(label + 1, name), ":");

	const char *found = strstr(status->str, label);

	return found ? found + strlen(label) : NULL;
}

static bool numbers(const GString *status, const char *name, int base, size_t count,
		    uint64_t *values)
{
	const char *next = field(status, name);

	for (size_t i = 0; next && i < count; i++) {
		char *end;

		values[i] = strtoull(next, &end, base);
		next = end == next ? NULL : end;
	}
	return next;
}

/* 0 for a field that this kernel, or this kind of task, lacks. */
static uint64_t number(const GString *status, const char *name, int base)
{
	uint64_t value = 0;

	numbers(status, name, base, 1, &value);
	return value;
}

static unsigned count_columns(const char *line)
{
	unsigned columns = 0;

	for (; line && *line && *line != '\n'; line++)
		columns += *line == '\t';
	return columns;
}

static bool parse_status(const GString *text, struct task_status *status)
{
	const char *state = field(text, "State"), *features = field(text, "x86_Thread_features");
	unsigned depth = count_columns(field(text, "NSpid"));
	uint64_t uids[3], gids[3], tids[MAX_NAMESPACE_DEPTH] = {0};

	if (!numbers(text, "Uid", 10, 3, uids) || !numbers(text, "Gid", 10, 3, gids) || !state ||
	    !field(text, "TracerPid") || !field(text, "CapPrm") || !field(text, "CapEff") ||
	    depth > MAX_NAMESPACE_DEPTH)
		return false;
	numbers(text, "NSpid", 10, depth, tids);
	*status = (struct task_status){
		.pid = number(text, "Tgid", 10),
		.parent = number(text, "PPid", 10),
		.tracer = number(text, "TracerPid", 10),
		.uids = {uids[0], uids[1], uids[2]},
		.gids = {gids[0], gids[1], gids[2]},
		.effective_capabilities = number(text, "CapEff", 16),
		.permitted_capabilities = number(text, "CapPrm", 16),
		.threads = number(text, "Threads", 10),
		.namespace_depth = depth,
		.has_memory = field(text, "VmSize"),
		.innermost_tid = tids[MAX(depth, 1) - 1],
		.state = state[1],
		.switches = number(text, "voluntary_ctxt_switches", 10),
		.mapped_bytes = number(text, "VmSize", 10) * 1024,
		.locked_bytes = number(text, "VmLck", 10) * 1024,
		.own_pending = number(text, "SigPnd", 16),
		.pending = number(text, "SigPnd", 16) | number(text, "ShdPnd", 16),
		.blocked = number(text, "SigBlk", 16),
		.ignored = number(text, "SigIgn", 16),
		.caught = number(text, "SigCgt", 16),
		.seccomp_mode = number(text, "Seccomp", 10),
		.seccomp_filters = number(text, "Seccomp_filters", 10),
		.shadow_stack = features && g_str_has_prefix(features, "\tshstk"),
	};
	if (status->seccomp_mode == SECCOMP_MODE_FILTER && !status->seccomp_filters)
		status->seccomp_filters = FILTERS_UNCOUNTED;
	sscanf(text->str, "Name:%*c%63[^\n]", status->name);
	return true;
}

bool task_status_read(int directory, pid_t tid, struct task_status *status, GError **error)
{
	g_autofree char *name = tid ? g_strdup_printf("task/%d/status", tid) : g_strdup("status");
	g_autoptr(GString) text = proc_read(directory, name, MAX_STATUS_SIZE);

	*status = (struct task_status){0};
	if (!text && (errno == ENOENT || errno == ESRCH))
		return fail(error, ERROR_GONE, "the %s has exited", tid ? "thread" : "process");
	if (!text)
		return fail_errno(error, "cannot read %s in /proc", name);
	return parse_status(text, status) ||
	       fail(error, ERROR_FAILED, "%s in /proc is not in the usual form", name);
}

bool task_status_of(pid_t tid, struct task_status *status, GError **error)
{
	AUTO_CLOSE int directory = proc_open(tid, error);

	return directory >= 0 && task_status_read(directory, 0, status, error);
}

pid_t find_live_thread(int directory)
{
	int fd = openat(directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	g_autoptr(DIR) tasks = fd < 0 ? NULL : fdopendir(fd);
	struct task_status status;

	for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
		pid_t tid = strtol(entry->d_name, NULL, 10);

		if (tid && task_status_read(directory, tid, &status, NULL) && status.has_memory)
			return tid;
	}
	return 0;
}

bool read_ptrace_scope(int *scope, GError **error)
{
	g_autoptr(GString) text = proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16);

	*scope = text ? strtol(text->str, NULL, 10) : 0;
	return text || errno == ENOENT || fail_errno(error, "cannot read kernel.yama.ptrace_scope");
}

uint64_t own_resident_bytes(void)
{
	g_autoptr(GString) text = proc_read(AT_FDCWD, "/proc/self/statm", 256);
	const char *resident = text ? strchr(text->str, ' ') : NULL;

	return resident ? strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

bool may_read_frames(void)
{
	AUTO_CLOSE int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry = 0;
	off_t at = (off_t)((uintptr_t)&entry / getpagesize() * sizeof(entry));

	return pagemap >= 0 && pread(pagemap, &entry, sizeof(entry), at) > 0 &&
	       pagemap_frame(entry);
}
