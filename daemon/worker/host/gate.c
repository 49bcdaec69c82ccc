#include "daemon/worker/host/gate.h"

#include "common/cleanup.h"
#include "common/kernel.h"
#include "daemon/common/channel.h"
#include "daemon/common/perf_event.h"
#include "daemon/common/probe.h"
#include "proto/request.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct gate {
	const struct rights *rights;
	GArray *directories;
	int ptrace_scope;
	unsigned vouched_filters; /* the most that a named process has, if the client vouches for
				     them */
	unsigned threads_granted;
};

static bool check_ptrace_scope(const struct rights *rights, int *scope, GError **error)
{
	if (!read_ptrace_scope(scope, error))
		return false;
	if (*scope >= 3)
		return fail(error, ERROR_REFUSED,
			    "kernel.yama.ptrace_scope is 3, which forbids all tracing until the "
			    "machine restarts; ask the administrator for "
			    "kernel.yama.ptrace_scope=0 or 1");
	if (*scope == 2 && !rights->peer.administrator)
		return fail(error, ERROR_REFUSED,
			    "kernel.yama.ptrace_scope is 2, which lets only root trace; trace as "
			    "root, or ask the administrator for kernel.yama.ptrace_scope=0 or 1");
	return true;
}

static bool refuse_traced(const struct rights *rights, const struct task_status *status,
			  GError **error)
{
	struct task_status tracer;

	if (!task_status_of(status->tracer, &tracer, NULL))
		tracer = (struct task_status){.name = "a process", .pid = status->tracer};
	return fail(error, ERROR_REFUSED, "process %d is already traced by %s (pid %d); %s",
		    status->pid, tracer.name, tracer.pid,
		    rights->server && tracer.parent == rights->server
			    ? "stop that trace first (see `trace-attach --list`)"
			    : "detach that first");
}

int gate_pin(const struct gate *gate, pid_t pid, struct task_status *status, GError **error)
{
	AUTO_CLOSE int directory = proc_open(pid, error);

	return directory >= 0 && probe_process(gate->rights, directory, pid, status, error) &&
			       (!status->tracer || refuse_traced(gate->rights, status, error))
		       ? g_steal_fd(&directory)
		       : -1;
}

static bool pin_named(struct gate *gate, const struct request *request, GError **error)
{
	for (pid_t pid; (pid = request_pid(request, gate->directories->len));) {
		struct task_status status;
		int directory = gate_pin(gate, pid, &status, error);

		if (directory < 0)
			return false;
		g_array_append_val(gate->directories, directory);
		if (request->seccomp_vouched)
			gate->vouched_filters = MAX(gate->vouched_filters, status.seccomp_filters);
	}
	return true;
}

/* The system's workers lack the capability in any case, and would record only zeros. */
static bool check_physical(const struct rights *rights, GError **error)
{
	return (!rights->server && may_read_frames()) ||
	       fail(error, ERROR_REFUSED,
		    "--physical needs root with CAP_SYS_ADMIN, and a private daemon; the system's "
		    "never reads physical addresses for a client");
}

struct gate *gate_open(const struct rights *rights, const struct request *request, GError **error)
{
	struct gate *gate = g_new(struct gate, 1);

	*gate = (struct gate){rights, .directories = g_array_new(false, false, sizeof(int))};
	if (pin_named(gate, request, error) &&
	    check_ptrace_scope(rights, &gate->ptrace_scope, error) &&
	    (!request->physical || check_physical(rights, error)))
		return gate;
	gate_free(gate);
	return NULL;
}

void gate_free(struct gate *gate)
{
	if (!gate)
		return;
	for (unsigned i = 0; i < gate->directories->len; i++)
		close(gate_process_directory(gate, i));
	g_array_unref(gate->directories);
	g_free(gate);
}

int gate_process_directory(const struct gate *gate, unsigned position)
{
	return g_array_index(gate->directories, int, position);
}

bool gate_is_own(const struct gate *gate, pid_t pid)
{
	return pid == getpid() || pid == gate->rights->peer.pid;
}

bool gate_probe(struct gate *gate, int directory, pid_t tid, GError **error)
{
	struct task_status status;

	return probe_thread(gate->rights, directory, tid, &status, error);
}

static bool seize_as_user(const struct gate *gate, pid_t tid, unsigned long options)
{
	rights_borrow_real_uid(gate->rights);

	bool seized = ptrace(PTRACE_SEIZE, tid, 0, options) == 0;

	rights_return_real_uid(gate->rights);
	return seized;
}

/* EPERM is also what ptrace says of a thread that has exited, or is traced, since the probe. */
static bool check_seizable(const struct gate *gate, int directory, pid_t tid,
			   struct task_status *status, GError **error)
{
	if (!probe_thread(gate->rights, directory, tid, status, error))
		return false;
	return !status->tracer || status->tracer == getpid() ||
	       refuse_traced(gate->rights, status, error);
}

static bool pass_yama(const struct gate *gate, const struct task_status *status, pid_t tid,
		      GError **error)
{
	struct packet packet = {.type = PACKET_YAMA,
				.pid = tid,
				.amount = status->seccomp_filters <= gate->vouched_filters &&
					  gate->vouched_filters};

	if (gate->rights->yama_broker)
		return channel_call(gate->rights->channel, &packet, NULL, error);
	return fail(error, ERROR_REFUSED,
		    "kernel.yama.ptrace_scope is 1, which keeps you from attaching to process %d; "
		    "launch it with `trace-attach -- COMMAND`, or ask the administrator for a "
		    "system tracerd with its "
		    "Yama broker on, or for kernel.yama.ptrace_scope=0",
		    status->pid);
}

bool gate_seize(struct gate *gate, int directory, pid_t tid, unsigned long options, bool *seized,
		GError **error)
{
	bool yama_in_the_way = gate->ptrace_scope == 1 && !gate->rights->peer.administrator;
	struct task_status status;

	*seized = false;
	if (options & PTRACE_O_SUSPEND_SECCOMP)
		return fail(error, ERROR_REFUSED, "tracerd never suspends a seccomp filter");
	for (int denials = 0; !*seized; denials++) {
		if (!check_seizable(gate, directory, tid, &status, error))
			return false;
		if (status.tracer)
			return true;
		if (denials > yama_in_the_way)
			return fail(error, ERROR_REFUSED,
				    "the kernel denies ptrace on process %d; a security module or "
				    "a container's seccomp profile must allow it",
				    status.pid);
		if (denials && !pass_yama(gate, &status, tid, error))
			return false;
		*seized = seize_as_user(gate, tid, options);
		if (!*seized && errno != EPERM && errno != EACCES)
			return fail_errno(error, "cannot attach to thread %d", tid);
	}
	/* ptrace took a number, which may have passed to a thread outside the pinned directory. */
	return probe_thread(gate->rights, directory, tid, &status, error) &&
	       (status.tracer == getpid() || fail(error, ERROR_GONE, "thread %d has exited", tid));
}

bool gate_share_memory(const struct gate *gate, pid_t one, pid_t other)
{
	rights_borrow_real_uid(gate->rights);

	bool is_shared = syscall(SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0;

	rights_return_real_uid(gate->rights);
	return is_shared;
}

static bool device_of(int fd, uint64_t *device)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return false;
	*device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
	return true;
}

/*
 * Before Linux 6.9 a pidfd reaches only the leader's descriptors, and it has none once it has
 * exited. The target may have put a FIFO or a FUSE file at this number, and opening one could block
 * for ever; O_PATH opens nothing, and the file is opened only if it lies where memfds do.
 */
static int reopen_memfd(pid_t pid, pid_t tid, int fd)
{
	g_autofree char *theirs = g_strdup_printf("/proc/%d/task/%d/fd/%d", pid, tid, fd);
	AUTO_CLOSE int sample = memfd_create("sample", MFD_CLOEXEC);
	AUTO_CLOSE int handle = open(theirs, O_PATH | O_CLOEXEC);
	g_autofree char *ours = g_strdup_printf("/proc/self/fd/%d", handle);
	uint64_t expected, device;

	if (handle < 0 || !device_of(sample, &expected) || !device_of(handle, &device))
		return -1;
	errno = EBADF;
	return device == expected ? open(ours, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
}

static int open_descriptor_table(pid_t pid, pid_t tid)
{
	int pidfd = pidfd_open(tid, tid == pid ? 0 : PIDFD_THREAD);

	if (pidfd >= 0 || errno != EINVAL)
		return pidfd;
	if (syscall(SYS_kcmp, pid, tid, KCMP_FILES, 0, 0) == 0)
		return pidfd_open(pid, 0);
	errno = EINVAL;
	return -1;
}

int gate_take_descriptor(struct gate *gate, pid_t pid, pid_t tid, int fd, GError **error)
{
	rights_borrow_real_uid(gate->rights);

	AUTO_CLOSE int pidfd = open_descriptor_table(pid, tid);
	int copy = pidfd < 0 ? -1 : pidfd_getfd(pidfd, fd, 0);

	rights_return_real_uid(gate->rights);
	/* Linux before 5.6 lacks pidfd_getfd, and Docker's default profile denies it. */
	if (copy < 0 && (errno == EINVAL || errno == EPERM || errno == ENOSYS))
		copy = reopen_memfd(pid, tid, fd);
	if (copy < 0)
		fail_errno(error, "cannot share memory with process %d", pid);
	return copy;
}

static int open_denied_event(const struct gate *gate, const struct perf_event_attr *event,
			     pid_t tid, GError **error)
{
	struct packet packet = {.type = PACKET_PERF, .pid = tid, .event = *event};
	int fd = -1;

	/* perf_event_paranoid gives EACCES. */
	if (!gate->rights->perf_broker && errno == EPERM)
		fail(error, ERROR_REFUSED,
		     "a seccomp filter, such as Docker's default one, denies perf events; trace "
		     "from "
		     "the host, or start the container with --cap-add PERFMON");
	else if (!gate->rights->perf_broker)
		fail(error, ERROR_REFUSED,
		     "the kernel denies perf events; set kernel.perf_event_paranoid to 2 or less, "
		     "or use a system tracerd with its perf broker on");
	else if (channel_call(gate->rights->channel, &packet, &fd, error) && fd < 0)
		fail(error, ERROR_FAILED, "the worker has too many descriptors for a perf event");
	return fd;
}

int gate_open_perf_event(struct gate *gate, int directory, pid_t tid,
			 const struct perf_event_attr *wanted, int group, GError **error)
{
	struct perf_event_attr event;

	if (!perf_event_build(wanted, &event, error) || !gate_probe(gate, directory, tid, error))
		return -1;

	AUTO_CLOSE int fd = perf_event_open_thread(gate->rights, &event, tid, group);

	if (fd < 0 && group < 0 && (errno == EACCES || errno == EPERM))
		fd = open_denied_event(gate, &event, tid, error);
	else if (fd < 0)
		fail_errno(error, "cannot open a perf event on thread %d", tid);
	return fd >= 0 && gate_probe(gate, directory, tid, error) ? g_steal_fd(&fd) : -1;
}

int gate_open_own_perf_event(struct gate *gate, const struct perf_event_attr *wanted, int group,
			     GError **error)
{
	struct perf_event_attr event;

	if (!perf_event_build(wanted, &event, error))
		return -1;

	int fd = perf_event_open_thread(gate->rights, &event, syscall(SYS_gettid), group);

	if (fd < 0)
		fail_errno(error, "%s",
			   errno == EACCES
				   ? "the test needs kernel.perf_event_paranoid at 2 or less"
				   : "the kernel refuses its events");
	return fd;
}

bool gate_admit_thread(struct gate *gate, unsigned threads, GError **error)
{
	struct packet packet = {.type = PACKET_THREADS, .amount = threads + 1};

	if (gate->rights->channel < 0 || threads < gate->threads_granted)
		return true;
	if (!channel_call(gate->rights->channel, &packet, NULL, error))
		return false;
	gate->threads_granted = threads + 1;
	return true;
}

uint64_t gate_memory_limit(const struct gate *gate)
{
	return gate->rights->memory;
}
