#include "common/syscalls.h"

#include "common/kernel.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/syscall.h>

/* Linux 5.8, 5.16, 6.7 and 6.10. */
enum {
	CALL_FACCESSAT2 = 439,
	CALL_FUTEX_WAITV = 449,
	CALL_FUTEX_WAIT = 455,
	CALL_MSEAL = 462,
};

#define TIMED(kind, argument, result)                                                  \
	.wake = WAKE_FAILS, .timeout = TIMEOUT_##kind, .timeout_argument = (argument), \
	.timeout_result = (result)
#define RECEIVES(what) TIMED(RECEIVE, 0, -EAGAIN), .cargo = CARGO_##what
#define SENDS(what) TIMED(SEND, 0, -EAGAIN), .cargo = CARGO_##what, .sends = true
#define PROMPT(when) .promptness = PROMPT_##when
#define READS(what) RECEIVES(what), PROMPT(IF_READABLE)
#define WRITES(what) SENDS(what), PROMPT(IF_WRITABLE)

/* signal(7) lists most of those that fail. close is left out, as it has had its effect by then. */
static const struct syscall_traits table[] = {
	[SYS_read] = {READS(BUFFER)},
	[SYS_pread64] = {READS(BUFFER), .offset_argument = 3},
	[SYS_readv] = {READS(VECTOR)},
	[SYS_preadv] = {READS(VECTOR), .offset_argument = 3},
	[SYS_preadv2] = {RECEIVES(VECTOR), .offset_argument = 3},
	[SYS_recvfrom] = {READS(BUFFER), .flags_argument = 3},
	[SYS_recvmsg] = {READS(MESSAGE), .flags_argument = 2},
	[SYS_recvmmsg] = {RECEIVES(MESSAGES), .flags_argument = 3},
	[SYS_accept] = {READS(NONE)},
	[SYS_accept4] = {READS(NONE)},

	[SYS_write] = {WRITES(BUFFER), .effects = EFFECT_FILE_WRITE},
	[SYS_pwrite64] = {WRITES(BUFFER), .offset_argument = 3, .effects = EFFECT_FILE_WRITE},
	[SYS_writev] = {WRITES(VECTOR), .effects = EFFECT_FILE_WRITE},
	[SYS_pwritev] = {WRITES(VECTOR), .offset_argument = 3, .effects = EFFECT_FILE_WRITE},
	[SYS_pwritev2] = {SENDS(VECTOR), .offset_argument = 3, .effects = EFFECT_FILE_WRITE},
	[SYS_sendto] = {WRITES(BUFFER), .flags_argument = 3},
	[SYS_sendmsg] = {WRITES(MESSAGE), .flags_argument = 2},
	[SYS_sendmmsg] = {SENDS(MESSAGES), .flags_argument = 3},
	[SYS_sendfile] = {SENDS(SENDFILE)},
	[SYS_connect] = {TIMED(SEND, 0, -EINPROGRESS), .sends = true},
	[SYS_splice] = {TIMED(SEND, 2, -EAGAIN), .cargo = CARGO_SPLICE, .sends = true},
	[SYS_copy_file_range] = {.wake = WAKE_FAILS, .cargo = CARGO_SPLICE},
	[SYS_getrandom] = {.wake = WAKE_RESUMES, .cargo = CARGO_RANDOM},

	[SYS_epoll_wait] = {TIMED(MILLISECONDS, 3, 0), PROMPT(ON_TRIAL)},
	[SYS_epoll_pwait] = {TIMED(MILLISECONDS, 3, 0), PROMPT(ON_TRIAL)},
	[SYS_epoll_pwait2] = {TIMED(TIMESPEC, 3, 0)},
	[SYS_rt_sigtimedwait] = {TIMED(TIMESPEC, 2, -EAGAIN)},
	[SYS_semop] = {.wake = WAKE_FAILS},
	[SYS_semtimedop] = {TIMED(TIMESPEC, 3, -EAGAIN)},
	[SYS_io_getevents] = {TIMED(TIMESPEC, 4, 0), .cargo = CARGO_AIO_EVENTS},
	[SYS_io_pgetevents] = {TIMED(TIMESPEC, 4, 0), .cargo = CARGO_AIO_EVENTS},
	[SYS_io_uring_enter] = {TIMED(URING, 4, -ETIME), .cargo = CARGO_URING},

	[SYS_poll] = {.wake = WAKE_RESUMES, PROMPT(ON_TRIAL), .timeout_argument = 2},
	[SYS_ppoll] = {.wake = WAKE_RESUMES, .countdown_argument = 2},
	[SYS_select] = {.wake = WAKE_RESUMES, .countdown_argument = 4},
	[SYS_pselect6] = {.wake = WAKE_RESUMES, .countdown_argument = 4},
	[SYS_futex] = {.wake = WAKE_RESUMES, PROMPT(FUTEX)},
	[CALL_FUTEX_WAITV] = {.wake = WAKE_RESUMES},
	[CALL_FUTEX_WAIT] = {.wake = WAKE_RESUMES},
	[SYS_nanosleep] = {.wake = WAKE_RESUMES, .time_left_argument = 1},
	[SYS_clock_nanosleep] = {.wake = WAKE_RESUMES, .time_left_argument = 3},
	[SYS_restart_syscall] = {.wake = WAKE_RESUMES},
	[SYS_pause] = {.wake = WAKE_RESUMES},
	[SYS_rt_sigsuspend] = {.wake = WAKE_RESUMES},
	[SYS_wait4] = {.wake = WAKE_RESUMES},
	[SYS_waitid] = {.wake = WAKE_RESUMES},
	[SYS_flock] = {.wake = WAKE_RESUMES},
	[SYS_fcntl] = {.wake = WAKE_RESUMES, PROMPT(FCNTL)},
	[SYS_msgrcv] = {.wake = WAKE_RESUMES},
	[SYS_msgsnd] = {.wake = WAKE_RESUMES},
	[SYS_mq_timedreceive] = {.wake = WAKE_RESUMES},
	[SYS_mq_timedsend] = {.wake = WAKE_RESUMES},
	[SYS_tee] = {.wake = WAKE_RESUMES},
	[SYS_vmsplice] = {.wake = WAKE_RESUMES},

	[SYS_munmap] = {.effects = EFFECT_MAPPINGS, .takes_range = true},
	[SYS_mremap] = {.effects = EFFECT_MAPPINGS, .takes_range = true},
	[SYS_mprotect] = {.effects = EFFECT_MAPPINGS, .takes_range = true},
	[SYS_pkey_mprotect] = {.effects = EFFECT_MAPPINGS, .takes_range = true},
	[SYS_madvise] = {.effects = EFFECT_MAPPINGS, .takes_range = true},
	[SYS_mmap] = {.effects = EFFECT_MAPPINGS},
	[SYS_brk] = {.effects = EFFECT_MAPPINGS},
	[SYS_shmat] = {.effects = EFFECT_MAPPINGS},
	[SYS_shmdt] = {.effects = EFFECT_MAPPINGS},
	[SYS_remap_file_pages] = {.effects = EFFECT_MAPPINGS},
	[SYS_mlock] = {.takes_range = true},
	[SYS_mlock2] = {.takes_range = true},
	[SYS_munlock] = {.takes_range = true},
	[SYS_msync] = {.takes_range = true},
	[SYS_mincore] = {.takes_range = true},
	[CALL_MSEAL] = {.takes_range = true},

	[SYS_mbind] = {.effects = EFFECT_PLACEMENT, .takes_range = true},
	[SYS_set_mempolicy] = {.effects = EFFECT_PLACEMENT},
	[SYS_move_pages] = {.effects = EFFECT_PLACEMENT},
	[SYS_migrate_pages] = {.effects = EFFECT_PLACEMENT},
	[SYS_sched_setaffinity] = {.effects = EFFECT_PLACEMENT},
	[SYS_prctl] = {.effects = EFFECT_RIGHTS},
	[SYS_setuid] = {.effects = EFFECT_RIGHTS},
	[SYS_setgid] = {.effects = EFFECT_RIGHTS},
	[SYS_setreuid] = {.effects = EFFECT_RIGHTS},
	[SYS_setregid] = {.effects = EFFECT_RIGHTS},
	[SYS_setresuid] = {.effects = EFFECT_RIGHTS},
	[SYS_setresgid] = {.effects = EFFECT_RIGHTS},
	[SYS_setfsuid] = {.effects = EFFECT_RIGHTS},
	[SYS_setfsgid] = {.effects = EFFECT_RIGHTS},
	[SYS_capset] = {.effects = EFFECT_RIGHTS},
	[SYS_unshare] = {.effects = EFFECT_RIGHTS},
	[SYS_setns] = {.effects = EFFECT_RIGHTS},
	[SYS_lseek] = {.effects = EFFECT_FILE_WRITE, PROMPT(IF_WRITABLE)},
	[SYS_clone] = {.effects = EFFECT_NEW_TASK},
	[SYS_clone3] = {.effects = EFFECT_NEW_TASK},
	[SYS_fork] = {.effects = EFFECT_NEW_TASK},
	[SYS_vfork] = {.effects = EFFECT_NEW_TASK},
	[SYS_execve] = {.effects = EFFECT_NEW_PROGRAM},
	[SYS_execveat] = {.effects = EFFECT_NEW_PROGRAM},

	[SYS_open] = {PROMPT(BY_PATH)},
	[SYS_openat] = {PROMPT(BY_PATH)},
	[SYS_access] = {PROMPT(ALWAYS)},
	[SYS_chdir] = {PROMPT(ALWAYS)},
	[SYS_clock_gettime] = {PROMPT(ALWAYS)},
	[SYS_close] = {PROMPT(ALWAYS)},
	[SYS_dup] = {PROMPT(ALWAYS)},
	[SYS_epoll_ctl] = {PROMPT(ALWAYS)},
	[SYS_faccessat] = {PROMPT(ALWAYS)},
	[CALL_FACCESSAT2] = {PROMPT(ALWAYS)},
	[SYS_fadvise64] = {PROMPT(ALWAYS)},
	[SYS_fchdir] = {PROMPT(ALWAYS)},
	[SYS_fchmod] = {PROMPT(ALWAYS)},
	[SYS_fchmodat] = {PROMPT(ALWAYS)},
	[SYS_fchown] = {PROMPT(ALWAYS)},
	[SYS_fchownat] = {PROMPT(ALWAYS)},
	[SYS_fgetxattr] = {PROMPT(ALWAYS)},
	[SYS_flistxattr] = {PROMPT(ALWAYS)},
	[SYS_fstat] = {PROMPT(ALWAYS)},
	[SYS_fstatfs] = {PROMPT(ALWAYS)},
	[SYS_getcpu] = {PROMPT(ALWAYS)},
	[SYS_getcwd] = {PROMPT(ALWAYS)},
	[SYS_getdents64] = {PROMPT(ALWAYS)},
	[SYS_getegid] = {PROMPT(ALWAYS)},
	[SYS_geteuid] = {PROMPT(ALWAYS)},
	[SYS_getgid] = {PROMPT(ALWAYS)},
	[SYS_getpeername] = {PROMPT(ALWAYS)},
	[SYS_getpid] = {PROMPT(ALWAYS)},
	[SYS_getppid] = {PROMPT(ALWAYS)},
	[SYS_getrusage] = {PROMPT(ALWAYS)},
	[SYS_getsockname] = {PROMPT(ALWAYS)},
	[SYS_getsockopt] = {PROMPT(ALWAYS)},
	[SYS_gettid] = {PROMPT(ALWAYS)},
	[SYS_gettimeofday] = {PROMPT(ALWAYS)},
	[SYS_getuid] = {PROMPT(ALWAYS)},
	[SYS_getxattr] = {PROMPT(ALWAYS)},
	[SYS_lgetxattr] = {PROMPT(ALWAYS)},
	[SYS_linkat] = {PROMPT(ALWAYS)},
	[SYS_listxattr] = {PROMPT(ALWAYS)},
	[SYS_llistxattr] = {PROMPT(ALWAYS)},
	[SYS_lstat] = {PROMPT(ALWAYS)},
	[SYS_mkdir] = {PROMPT(ALWAYS)},
	[SYS_mkdirat] = {PROMPT(ALWAYS)},
	[SYS_newfstatat] = {PROMPT(ALWAYS)},
	[SYS_pipe2] = {PROMPT(ALWAYS)},
	[SYS_process_vm_readv] = {PROMPT(ALWAYS)},
	[SYS_readlink] = {PROMPT(ALWAYS)},
	[SYS_readlinkat] = {PROMPT(ALWAYS)},
	[SYS_rename] = {PROMPT(ALWAYS)},
	[SYS_renameat] = {PROMPT(ALWAYS)},
	[SYS_rmdir] = {PROMPT(ALWAYS)},
	[SYS_rt_sigprocmask] = {PROMPT(ALWAYS)},
	[SYS_sched_getaffinity] = {PROMPT(ALWAYS)},
	[SYS_sched_yield] = {PROMPT(ALWAYS)},
	[SYS_setsockopt] = {PROMPT(ALWAYS)},
	[SYS_socket] = {PROMPT(ALWAYS)},
	[SYS_stat] = {PROMPT(ALWAYS)},
	[SYS_statfs] = {PROMPT(ALWAYS)},
	[SYS_statx] = {PROMPT(ALWAYS)},
	[SYS_symlinkat] = {PROMPT(ALWAYS)},
	[SYS_sysinfo] = {PROMPT(ALWAYS)},
	[SYS_time] = {PROMPT(ALWAYS)},
	[SYS_times] = {PROMPT(ALWAYS)},
	[SYS_umask] = {PROMPT(ALWAYS)},
	[SYS_uname] = {PROMPT(ALWAYS)},
	[SYS_unlink] = {PROMPT(ALWAYS)},
	[SYS_unlinkat] = {PROMPT(ALWAYS)},
	[SYS_utimensat] = {PROMPT(ALWAYS)},
};

const struct syscall_traits *syscall_traits(uint64_t number)
{
	static const struct syscall_traits unlisted;

	return number < G_N_ELEMENTS(table) ? &table[number] : &unlisted;
}

static bool may_have_a_part_done(enum cargo cargo, const uint64_t *a)
{
	switch (cargo) {
	case CARGO_AIO_EVENTS:
		return a[1] > 1;
	case CARGO_URING:
		return (uint32_t)a[1] || (uint32_t)a[2] > 1;
	default:
		return cargo != CARGO_NONE;
	}
}

enum stop_risk syscall_stop_risk(uint64_t number, const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	const struct syscall_traits *traits = syscall_traits(number);
	uint64_t timeout = arguments[traits->timeout_argument];

	if (traits->timeout == TIMEOUT_RECEIVE || traits->timeout == TIMEOUT_SEND)
		return RISK_DESCRIPTOR;
	if (traits->wake == WAKE_UNKNOWN || may_have_a_part_done(traits->cargo, arguments))
		return RISK_RESULT;
	switch (traits->timeout) {
	case TIMEOUT_MILLISECONDS:
		return (int)timeout >= 0 ? RISK_TIMEOUT : RISK_NONE;
	case TIMEOUT_TIMESPEC:
		return timeout ? RISK_TIMEOUT : RISK_NONE;
	case TIMEOUT_URING:
		return arguments[3] & IORING_ENTER_EXT_ARG ? RISK_TIMEOUT : RISK_NONE;
	default:
		return RISK_NONE;
	}
}

bool blocked_call_parse(const char *text, struct blocked_call *call)
{
	char *at;

	if (!g_ascii_isdigit(*text))
		return false;
	call->number = strtoull(text, &at, 10);
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		call->arguments[i] = strtoull(at, &at, 16);
	call->sp = strtoull(at, &at, 16);
	call->pc = strtoull(at, &at, 16);
	return true;
}
