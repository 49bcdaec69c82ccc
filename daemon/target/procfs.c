#include "daemon/target/procfs.h"

#include "common/cleanup.h"
#include "daemon/target/tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static char *task_path(const struct thread *thread, const char *name)
{
	return g_strdup_printf("task/%d/%s", thread->tid, name);
}

int procfs_open_descriptor(const struct thread *thread, const char *name, int flags)
{
	g_autofree char *path = task_path(thread, name);

	return openat(thread->process->directory, path, flags | O_CLOEXEC);
}

FILE *procfs_open(const struct thread *thread, const char *name)
{
	int fd = procfs_open_descriptor(thread, name, O_RDONLY);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		close_fd(&fd);
	return file;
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

static void parse_status_field(const char *name, const char *value, struct task_status *status)
{
	if (strcmp(name, "State") == 0)
		status->state = value[0];
	else if (strcmp(name, "Tgid") == 0)
		status->tgid = (pid_t)strtol(value, NULL, 10);
	else if (strcmp(name, "NSpid") == 0)
		status->innermost_tid = (pid_t)strtol(strrchr(value, '\t') ?: value, NULL, 10);
	else if (strcmp(name, "voluntary_ctxt_switches") == 0)
		status->switches = strtoull(value, NULL, 10);
	else if (strcmp(name, "VmSize") == 0)
		status->mapped_bytes = strtoull(value, NULL, 10) * 1024;
	else if (strcmp(name, "VmLck") == 0)
		status->locked_bytes = strtoull(value, NULL, 10) * 1024;
	else if (strcmp(name, "Threads") == 0)
		status->threads = strtoul(value, NULL, 10);
	else if (strcmp(name, "SigPnd") == 0 || strcmp(name, "ShdPnd") == 0)
		status->pending |= strtoull(value, NULL, 16);
	else if (strcmp(name, "SigBlk") == 0)
		status->blocked = strtoull(value, NULL, 16);
	else if (strcmp(name, "SigIgn") == 0)
		status->ignored = strtoull(value, NULL, 16);
	else if (strcmp(name, "SigCgt") == 0)
		status->caught = strtoull(value, NULL, 16);
	else if (strcmp(name, "Seccomp") == 0)
		status->seccomp_mode = strtoul(value, NULL, 10);
	else if (strcmp(name, "Seccomp_filters") == 0)
		status->seccomp_filters = strtoul(value, NULL, 10);
	else if (strcmp(name, "x86_Thread_features") == 0)
		status->shadow_stack = strstr(value, "shstk");
}

bool procfs_read_status(const struct thread *thread, struct task_status *status)
{
	g_autoptr(FILE) file = procfs_open(thread, "status");
	g_autofree char *line = NULL;
	size_t capacity = 0;

	*status = (struct task_status){0};
	while (file && getline(&line, &capacity, file) > 0) {
		char *colon = strchr(line, ':');

		if (colon) {
			*colon = '\0';
			parse_status_field(line, g_strchug(colon + 1), status);
		}
	}
	return status->state;
}

bool procfs_parse_mapping(char *line, struct tracerd_mapping *mapping)
{
	char *at;

	*mapping = (struct tracerd_mapping){.start = strtoull(line, &at, 16)};
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strlen(at) < sizeof(" rwxp"))
		return false;
	mapping->flags = (at[1] == 'r' ? TRACERD_MAPPING_READ : 0) |
			 (at[2] == 'w' ? TRACERD_MAPPING_WRITE : 0) |
			 (at[3] == 'x' ? TRACERD_MAPPING_EXECUTE : 0) |
			 (at[4] == 's' ? TRACERD_MAPPING_SHARED : 0);
	mapping->offset = strtoull(at + 5, &at, 16);

	unsigned major = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	unsigned minor = strtoul(at + 1, &at, 16);

	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at + strspn(at, " ");
	return true;
}

uint64_t procfs_read_stat_field(const struct thread *thread, unsigned number)
{
	g_autofree char *text = procfs_read_text(thread, "stat");
	/* The second field is the name, which may hold anything. */
	const char *at = strrchr(text, ')');

	for (unsigned field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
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
