#include "client/attach/facilities.h"

#include "common/kernel.h"
#include "common/proc/status.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool copies_descriptors(void)
{
	return syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
}

static bool counts_filters(void)
{
	g_autoptr(GString) status = proc_read(AT_FDCWD, "/proc/self/status", SIZE_MAX);

	return !status || strstr(status->str, "\nSeccomp_filters:");
}

static bool tells_rseq_areas(void)
{
	struct __ptrace_rseq_configuration area;
	int status = 0;
	pid_t child = fork();

	if (child == 0)
		_exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		return true;

	bool tells = ptrace(PTRACE_GET_RSEQ_CONFIGURATION, child, sizeof(area), &area) > 0;

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return tells;
}

static bool tells_quotas(void)
{
	return syscall(SYS_quotactl_fd, -1, 0, 0, NULL) < 0 && errno == EBADF;
}

static bool counts_lost_samples(void)
{
	struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
					.size = sizeof(event),
					.config = PERF_COUNT_SW_DUMMY,
					.read_format = PERF_FORMAT_LOST,
					.exclude_kernel = true};

	return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0 || errno != EINVAL;
}

const struct facility facilities[] = {
	{"pidfd_getfd", copies_descriptors,
	 "a thread that waits on a socket or terminal at an attach is traced only once it has run"},
	{"Seccomp_filters", counts_filters,
	 "attaching to a process under any seccomp filter needs --trust-seccomp"},
	{"PTRACE_GET_RSEQ_CONFIGURATION", tells_rseq_areas,
	 "a program whose rseq area is not thread-local must be launched, not attached to"},
	{"quotactl_fd", tells_quotas,
	 "a disk quota is seen ahead only where /dev/block has the file system's device"},
	{"PERF_FORMAT_LOST", counts_lost_samples,
	 "samples that are lost at a thread's end are marked, but not counted"},
	{0},
};

bool facility_is_missing(const struct facility *facility)
{
	int status = 0;
	pid_t child = fork();

	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		_exit(!facility->is_there());
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status;
}
