#include "daemon/root/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALL SCMP_SYS
/* Filters are inherited, so the server's also has all that workers and brokers need. */
#define WORKER_AND_SERVER (ROLE_WORKER | ROLE_SERVER)
#define BROKER_AND_SERVER (ROLE_BROKER | ROLE_SERVER)
#define ALL (ROLE_WORKER | ROLE_BROKER | ROLE_SERVER)

typedef void filter_context;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(filter_context, seccomp_release)

static const struct {
	unsigned roles;
	const char *calls;
} allowed[] = {
	/* What libc, GLib and the sanitizers need, and reading /proc. */
	{ALL,
	 "read pread64 write writev lseek close fstat newfstatat getdents64 readlink readlinkat "
	 "brk munmap mremap madvise futex poll ppoll sendmsg recvmsg rt_sigaction rt_sigprocmask "
	 "rt_sigtimedwait rt_sigreturn sigaltstack restart_syscall clock_gettime clock_getres "
	 "clock_nanosleep nanosleep gettimeofday time getrandom getpid gettid getuid geteuid "
	 "sched_yield "
	 "exit exit_group"},
	{ALL, "stat lstat"}, /* newfstatat's work, in glibc before 2.33 */
	/* Without a capability, these reach only what the ids already held allow. */
	{ALL, "setresuid ptrace wait4 waitid perf_event_open"},
	/* Sockets, shared memory and waiting. */
	{WORKER_AND_SERVER,
	 "pwrite64 preadv pwritev sendto recvfrom getsockopt dup statx fstatfs ftruncate "
	 "fallocate memfd_create mincore eventfd2 signalfd4 timerfd_create timerfd_settime "
	 "epoll_create1 epoll_ctl epoll_wait"},
	/* The target's descriptors and memory. */
	{WORKER_AND_SERVER, "pidfd_open pidfd_getfd process_vm_readv process_vm_writev kcmp"},
	/* Threads, and facts of the machine. */
	{WORKER_AND_SERVER,
	 "set_robust_list rseq sched_getaffinity sched_getattr getcpu getrusage sysinfo uname"},
	{BROKER_AND_SERVER, "capget capset"},
	/* Connections, children and their ids, and loading the settings. */
	{ROLE_SERVER,
	 "accept4 socket socketpair connect setsockopt getsockname shutdown clone kill tgkill "
	 "setitimer dup2 dup3 fcntl ioctl unlink access faccessat2 setgroups "
	 "getgroups setresgid getresuid getresgid getgid getegid getppid prctl seccomp mmap "
	 "mprotect statfs prlimit64 epoll_pwait epoll_pwait2 pidfd_send_signal"},
};

static int allow_wholly(void *filter, enum role role)
{
	int result = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++) {
		g_auto(GStrv) names =
			g_strsplit(allowed[i].roles & role ? allowed[i].calls : "", " ", -1);

		for (char **name = names; *name && result == 0; name++)
			result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
						  seccomp_syscall_resolve_name(*name), 0);
	}
	return result;
}

/* Calls that are allowed only when an argument, under a mask, has a certain value. */
static int allow_narrowly(void *filter, enum role role)
{
	const unsigned children = ROLE_WORKER | ROLE_BROKER;
	const struct {
		unsigned roles;
		int call;
		unsigned argument;
		uint64_t mask, value;
	} rules[] = {
		{ALL, CALL(openat), 2, O_CREAT | O_TRUNC, 0},
		{children, CALL(mmap), 2, PROT_EXEC, 0},
		{children, CALL(mprotect), 2, PROT_EXEC, 0},
		{children, CALL(tgkill), 0, UINT32_MAX, getpid()}, /* abort() */
		{children, CALL(prlimit64), 0, UINT32_MAX, 0},
		{WORKER_AND_SERVER, CALL(sched_setattr), 0, UINT32_MAX, 0},
		{WORKER_AND_SERVER, CALL(sched_setaffinity), 0, UINT32_MAX, 0},
		{ROLE_WORKER, CALL(ioctl), 1, UINT32_MAX, TCGETS},
		{ROLE_WORKER, CALL(ioctl), 1, UINT32_MAX, FIONREAD},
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
		{WORKER_AND_SERVER, CALL(move_pages), 3, UINT64_MAX, 0},
	};
	int result = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(rules) && result == 0; i++) {
		if (rules[i].roles & role)
			result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, rules[i].call, 1,
						  SCMP_CMP(rules[i].argument, SCMP_CMP_MASKED_EQ,
							   rules[i].mask, rules[i].value));
	}
	return result;
}

/*
 * Other calls fail rather than kill, because a worker that dies while stepping takes its target
 * along. ENOSYS also sends glibc from clone3, whose flags a filter cannot see, back to clone.
 */
bool sandbox_enter(enum role role, GError **error)
{
	g_autoptr(filter_context) filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = filter ? allow_wholly(filter, role) ?: allow_narrowly(filter, role) : -ENOMEM;

	if (result == 0)
		result = seccomp_load(filter);
	errno = -result;
	return result == 0 || fail_errno(error, "cannot load the seccomp filter");
}
