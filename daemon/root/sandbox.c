#include "daemon/root/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define COUNT(list) G_N_ELEMENTS(list)
#define CALL SCMP_SYS

typedef void filter_context;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter_context, seccomp_release)

/* What libc, GLib and the sanitizers need, and reading /proc. */
static const int basic_calls[] = {
	CALL(read),
	CALL(pread64),
	CALL(write),
	CALL(writev),
	CALL(lseek),
	CALL(close),
	CALL(fstat),
	CALL(newfstatat),
	CALL(getdents64),
	CALL(readlink),
	CALL(readlinkat),
	CALL(brk),
	CALL(munmap),
	CALL(mremap),
	CALL(madvise),
	CALL(futex),
	CALL(poll),
	CALL(ppoll),
	CALL(sendmsg),
	CALL(recvmsg),
	CALL(rt_sigaction),
	CALL(rt_sigprocmask),
	CALL(rt_sigtimedwait),
	CALL(rt_sigreturn),
	CALL(sigaltstack),
	CALL(restart_syscall),
	CALL(clock_gettime),
	CALL(clock_getres),
	CALL(clock_nanosleep),
	CALL(gettimeofday),
	CALL(time),
	CALL(getrandom),
	CALL(getpid),
	CALL(gettid),
	CALL(getuid),
	CALL(geteuid),
	CALL(sched_yield),
	CALL(exit),
	CALL(exit_group),
	/* Without a capability, these reach only what the ids already held allow. */
	CALL(setresuid),
	CALL(ptrace),
	CALL(wait4),
	CALL(waitid),
	CALL(perf_event_open),
};

static const int worker_calls[] = {
	CALL(pwrite64),
	CALL(preadv),
	CALL(pwritev),
	CALL(sendto),
	CALL(recvfrom),
	CALL(getsockopt),
	CALL(dup),
	CALL(statx),
	CALL(fstatfs),
	CALL(ftruncate),
	CALL(fallocate),
	CALL(memfd_create),
	CALL(mincore),
	CALL(eventfd2),
	CALL(signalfd4),
	CALL(timerfd_create),
	CALL(timerfd_settime),
	CALL(epoll_create1),
	CALL(epoll_ctl),
	CALL(epoll_wait),
	CALL(set_robust_list),
	CALL(rseq),
	CALL(sched_getaffinity),
	CALL(sched_getattr),
	CALL(getcpu),
	CALL(getrusage),
	CALL(sysinfo),
	CALL(uname),
	CALL(pidfd_open),
	CALL(pidfd_getfd),
	CALL(process_vm_readv),
	CALL(process_vm_writev),
	CALL(kcmp),
};

static const int broker_calls[] = {CALL(capget), CALL(capset)};

/* Filters are inherited, so the server's also has all that workers and brokers need. */
static const int server_calls[] = {
	CALL(accept4),	  CALL(socket),	     CALL(socketpair),	 CALL(connect),
	CALL(setsockopt), CALL(getsockname), CALL(shutdown),	 CALL(clone),
	CALL(kill),	  CALL(tgkill),	     CALL(setitimer),	 CALL(close_range),
	CALL(dup2),	  CALL(dup3),	     CALL(fcntl),	 CALL(ioctl),
	CALL(unlink),	  CALL(access),	     CALL(faccessat2),	 CALL(setgroups),
	CALL(getgroups),  CALL(setresgid),   CALL(getresuid),	 CALL(getresgid),
	CALL(getgid),	  CALL(getegid),     CALL(getppid),	 CALL(prctl),
	CALL(seccomp),	  CALL(mmap),	     CALL(mprotect),	 CALL(statfs),
	CALL(prlimit64),  CALL(epoll_pwait), CALL(epoll_pwait2), CALL(pidfd_send_signal),
};

static int allow_all(void *filter, const int *calls, size_t count)
{
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return result;
}

/* Calls that are allowed only when an argument, under a mask, has a certain value. */
static int allow_narrowly(void *filter, enum role role)
{
	const unsigned children = ROLE_WORKER | ROLE_BROKER, all = children | ROLE_SERVER;
	const struct {
		unsigned roles;
		int call;
		unsigned argument;
		uint64_t mask, value;
	} rules[] = {
		{all, CALL(openat), 2, O_CREAT | O_TRUNC, 0},
		{children, CALL(mmap), 2, PROT_EXEC, 0},
		{children, CALL(mprotect), 2, PROT_EXEC, 0},
		{children, CALL(tgkill), 0, UINT32_MAX, getpid()}, /* abort() */
		{children, CALL(prlimit64), 0, UINT32_MAX, 0},
		{ROLE_WORKER | ROLE_SERVER, CALL(sched_setattr), 0, UINT32_MAX, 0},
		{ROLE_WORKER | ROLE_SERVER, CALL(sched_setaffinity), 0, UINT32_MAX, 0},
		{ROLE_WORKER, CALL(ioctl), 1, UINT32_MAX, TCGETS},
		/* Not F_SETOWN or F_SETSIG, which would send signals. */
		{children, CALL(fcntl), 1, UINT32_MAX, F_GETFD},
		{children, CALL(fcntl), 1, UINT32_MAX, F_SETFD},
		{children, CALL(fcntl), 1, UINT32_MAX, F_GETFL},
		{ROLE_WORKER, CALL(fcntl), 1, UINT32_MAX, F_SETFL},
		{ROLE_WORKER, CALL(fcntl), 1, UINT32_MAX, F_DUPFD_CLOEXEC},
		{ROLE_WORKER, CALL(fcntl), 1, UINT32_MAX, F_ADD_SEALS},
		{ROLE_WORKER, CALL(fcntl), 1, UINT32_MAX, F_GET_SEALS},
		{ROLE_WORKER, CALL(clone), 0, CLONE_THREAD, CLONE_THREAD},
		{ROLE_WORKER, CALL(ioctl), 1, _IOC_TYPEMASK << _IOC_TYPESHIFT,
		 '$' << _IOC_TYPESHIFT}, /* perf's */
		/* Without a list of nodes it only asks where pages are. */
		{ROLE_WORKER | ROLE_SERVER, CALL(move_pages), 3, UINT64_MAX, 0},
	};
	int result = 0;

	for (size_t i = 0; i < COUNT(rules) && result == 0; i++) {
		if (rules[i].roles & role)
			result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, rules[i].call, 1,
						  SCMP_CMP(rules[i].argument, SCMP_CMP_MASKED_EQ,
							   rules[i].mask, rules[i].value));
	}
	return result;
}

static int add_rules(void *filter, enum role role)
{
	int result = allow_all(filter, basic_calls, COUNT(basic_calls));

	if (result == 0 && role != ROLE_BROKER)
		result = allow_all(filter, worker_calls, COUNT(worker_calls));
	if (result == 0 && role != ROLE_WORKER)
		result = allow_all(filter, broker_calls, COUNT(broker_calls));
	if (result == 0 && role == ROLE_SERVER)
		result = allow_all(filter, server_calls, COUNT(server_calls));
	return result ? result : allow_narrowly(filter, role);
}

/*
 * Other calls fail rather than kill, because a worker that dies while stepping takes its target
 * along. ENOSYS also sends glibc from clone3, whose flags a filter cannot see, back to clone.
 */
bool sandbox_enter(enum role role, GError **error)
{
	g_autoptr(filter_context) filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = filter ? add_rules(filter, role) : -ENOMEM;

	if (result == 0)
		result = seccomp_load(filter);
	errno = -result;
	return result == 0 || fail_errno(error, "cannot load the seccomp filter");
}
