#include "daemon/worker/ptrace/state/procfs.h"

#include "common/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define STAT_USER_TIME 14

static char *task_path(const struct thread *thread, const char *name)
{
	return g_strdup_printf("task/%d/%s", thread->tid, name);
}

int procfs_open_descriptor(const struct thread *thread, const char *name, int flags)
{
	g_autofree char *path = task_path(thread, name);

	return openat(thread->process->directory, path, flags | O_CLOEXEC);
}

char *procfs_read_link(const struct thread *thread, const char *name)
{
	g_autofree char *path = task_path(thread, name);
	char text[PATH_MAX];
	ssize_t length = readlinkat(thread->process->directory, path, text, sizeof(text));

	return length < 0 ? g_strdup("") : g_strndup(text, length);
}

char *procfs_read_text(const struct thread *thread, const char *name)
{
	AUTO_CLOSE int fd = procfs_open_descriptor(thread, name, O_RDONLY);
	char text[PAGE_BYTES];
	ssize_t length = read(fd, text, sizeof(text));

	return length <= 0 ? g_strdup("") : g_strndup(text, length - (text[length - 1] == '\n'));
}

bool procfs_read_status(const struct thread *thread, struct task_status *status)
{
	return task_status_read(thread->process->directory, thread->tid, status, NULL);
}

static uint64_t read_stat_field(const struct thread *thread, const char *name, unsigned number)
{
	g_autofree char *text = procfs_read_text(thread, name);
	/* The second field is the name, which may hold anything. */
	const char *at = strrchr(text, ')');

	for (unsigned field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

uint64_t procfs_read_stat_field(const struct thread *thread, unsigned number)
{
	return read_stat_field(thread, "stat", number);
}

uint64_t procfs_read_user_ns(const struct thread *thread)
{
	return read_stat_field(thread, "../../stat", STAT_USER_TIME) *
	       (UINT64_C(1000000000) / sysconf(_SC_CLK_TCK));
}

uint64_t procfs_read_limit(const struct thread *thread, const char *label)
{
	g_autofree char *text = procfs_read_text(thread, "limits");
	char *line = strstr(text, label);
	const char *value = line ? g_strchug(line + strlen(label)) : "";

	return g_ascii_isdigit(*value) ? strtoull(value, NULL, 10) : UINT64_MAX;
}

bool procfs_stat(const struct thread *thread, const char *name, struct statx *facts)
{
	g_autofree char *path = task_path(thread, name);

	/* AT_STATX_DONT_SYNC keeps a FUSE or network file system from being asked. */
	return statx(thread->process->directory, path, AT_STATX_DONT_SYNC, STATX_TYPE, facts) == 0;
}
