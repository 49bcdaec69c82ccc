#include "common/syscall_buffers.h"

#include <glib.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>

/* The C library's structure is longer. */
#define KERNEL_TERMIOS_BYTES 36

/* clang-format off */
#define TEXT(at) {BUFFER_TEXT, BUFFER_READ, at, 0, 0}
#define TAKES(at, count) {BUFFER_COUNTED, BUFFER_READ, at, count, 1}
#define TAKES_PADDED(at, count) {BUFFER_COUNTED, BUFFER_READ | BUFFER_PADDED, at, count, 1}
#define FILLS_WITH(at, count, type) \
	{BUFFER_COUNTED, BUFFER_WRITTEN | BUFFER_BY_RESULT, at, count, sizeof(type)}
#define FILLS(at, count) FILLS_WITH(at, count, char)
#define FIXED(flags, at, type) {BUFFER_FIXED, flags, at, 0, sizeof(type)}
#define NEEDS(at, type) FIXED(BUFFER_READ, at, type)
#define LOOKS_AT(at, type) FIXED(BUFFER_READ | BUFFER_PADDED, at, type)
#define SETS(at, type) FIXED(BUFFER_WRITTEN, at, type)
#define UPDATES(at, type) FIXED(BUFFER_READ | BUFFER_WRITTEN, at, type)
#define TIME_LEFT(at) FIXED(BUFFER_WRITTEN | BUFFER_IF_FAILED, at, struct timespec)
#define SET_OF_FILES(at) {BUFFER_BITS, BUFFER_READ | BUFFER_WRITTEN | BUFFER_PADDED, at, 0, 0}
#define INDIRECT(form, how, at, count) {BUFFER_##form, BUFFER_##how, at, count, 0}
#define MEASURED(at, count) INDIRECT(MEASURED, WRITTEN, at, count)
/* clang-format on */

static const struct syscall_buffers table[] = {
	[SYS_read] = {true, 3, {FILLS(1, 2)}},
	[SYS_pread64] = {true, 4, {FILLS(1, 2)}},
	[SYS_getdents64] = {true, 3, {FILLS(1, 2)}},
	[SYS_getrandom] = {true, 3, {FILLS(0, 1)}},
	[SYS_getcwd] = {true, 2, {FILLS(0, 1)}},
	[SYS_readlink] = {true, 3, {TEXT(0), FILLS(1, 2)}},
	[SYS_readlinkat] = {true, 4, {TEXT(1), FILLS(2, 3)}},
	[SYS_getxattr] = {true, 4, {TEXT(0), TEXT(1), FILLS(2, 3)}},
	[SYS_lgetxattr] = {true, 4, {TEXT(0), TEXT(1), FILLS(2, 3)}},
	[SYS_fgetxattr] = {true, 4, {TEXT(1), FILLS(2, 3)}},
	[SYS_listxattr] = {true, 3, {TEXT(0), FILLS(1, 2)}},
	[SYS_llistxattr] = {true, 3, {TEXT(0), FILLS(1, 2)}},
	[SYS_flistxattr] = {true, 3, {FILLS(1, 2)}},
	[SYS_sched_getaffinity] = {true, 3, {FILLS(2, 1)}},
	[SYS_getgroups] = {true, 2, {FILLS_WITH(1, 0, gid_t)}},
	[SYS_write] = {true, 3, {TAKES(1, 2)}},
	[SYS_pwrite64] = {true, 4, {TAKES(1, 2)}},
	[SYS_sched_setaffinity] = {true, 3, {TAKES(2, 1)}},

	[SYS_readv] = {true, 3, {INDIRECT(VECTOR, WRITTEN, 1, 2)}},
	[SYS_preadv] = {true, 4, {INDIRECT(VECTOR, WRITTEN, 1, 2)}},
	[SYS_preadv2] = {true, 4, {INDIRECT(VECTOR, WRITTEN, 1, 2)}},
	[SYS_process_vm_readv] = {true, 6, {INDIRECT(VECTOR, WRITTEN, 1, 2)}},
	[SYS_writev] = {true, 3, {INDIRECT(VECTOR, READ, 1, 2)}},
	[SYS_pwritev] = {true, 4, {INDIRECT(VECTOR, READ, 1, 2)}},
	[SYS_pwritev2] = {true, 4, {INDIRECT(VECTOR, READ, 1, 2)}},
	[SYS_process_vm_writev] = {true, 6, {INDIRECT(VECTOR, READ, 1, 2)}},
	[SYS_recvmsg] = {true, 3, {INDIRECT(MESSAGE, WRITTEN, 1, 0)}},
	[SYS_recvmmsg] = {true,
			  5,
			  {INDIRECT(MESSAGES, WRITTEN, 1, 2), UPDATES(4, struct timespec)}},
	[SYS_sendmsg] = {true, 3, {INDIRECT(MESSAGE, READ, 1, 0)}},
	[SYS_sendmmsg] = {true, 4, {INDIRECT(MESSAGES, READ, 1, 2)}},

	[SYS_recvfrom] = {true, 5, {FILLS(1, 2), MEASURED(4, 5)}},
	[SYS_sendto] = {true, 5, {TAKES(1, 2), TAKES_PADDED(4, 5)}},
	[SYS_accept] = {true, 2, {MEASURED(1, 2)}},
	[SYS_accept4] = {true, 2, {MEASURED(1, 2)}},
	[SYS_getsockname] = {true, 3, {MEASURED(1, 2)}},
	[SYS_getpeername] = {true, 3, {MEASURED(1, 2)}},
	[SYS_getsockopt] = {true, 5, {MEASURED(3, 4)}},
	[SYS_setsockopt] = {true, 5, {TAKES_PADDED(3, 4)}},
	[SYS_bind] = {true, 3, {TAKES_PADDED(1, 2)}},
	[SYS_connect] = {true, 3, {TAKES_PADDED(1, 2)}},
	[SYS_socketpair] = {true, 4, {SETS(3, int[2])}},
	[SYS_pipe] = {true, 1, {SETS(0, int[2])}},
	[SYS_pipe2] = {true, 2, {SETS(0, int[2])}},
	[SYS_ioctl] = {true, 2, {INDIRECT(IOCTL, WRITTEN, 2, 1)}},

	[SYS_poll] = {true,
		      3,
		      {{BUFFER_COUNTED, BUFFER_READ | BUFFER_WRITTEN | BUFFER_PADDED, 0, 1,
			sizeof(struct pollfd)}}},
	[SYS_ppoll] = {true,
		       4,
		       {{BUFFER_COUNTED, BUFFER_READ | BUFFER_WRITTEN | BUFFER_PADDED, 0, 1,
			 sizeof(struct pollfd)},
			UPDATES(2, struct timespec)}},
	[SYS_select] = {true,
			5,
			{SET_OF_FILES(1), SET_OF_FILES(2), SET_OF_FILES(3),
			 UPDATES(4, struct timeval)}},
	[SYS_pselect6] = {true,
			  5,
			  {SET_OF_FILES(1), SET_OF_FILES(2), SET_OF_FILES(3),
			   UPDATES(4, struct timespec)}},
	[SYS_epoll_wait] = {true, 4, {FILLS_WITH(1, 2, struct epoll_event)}},
	[SYS_epoll_pwait] = {true, 5, {FILLS_WITH(1, 2, struct epoll_event)}},
	[SYS_epoll_ctl] = {true, 3, {LOOKS_AT(3, struct epoll_event)}},

	[SYS_stat] = {true, 2, {TEXT(0), SETS(1, struct stat)}},
	[SYS_lstat] = {true, 2, {TEXT(0), SETS(1, struct stat)}},
	[SYS_fstat] = {true, 2, {SETS(1, struct stat)}},
	[SYS_newfstatat] = {true, 4, {TEXT(1), SETS(2, struct stat)}},
	[SYS_statx] = {true, 5, {TEXT(1), SETS(4, struct statx)}},
	[SYS_statfs] = {true, 2, {TEXT(0), SETS(1, struct statfs)}},
	[SYS_fstatfs] = {true, 2, {SETS(1, struct statfs)}},
	[SYS_open] = {true, 2, {TEXT(0)}},
	[SYS_openat] = {true, 3, {TEXT(1)}},
	[SYS_creat] = {true, 2, {TEXT(0)}},
	[SYS_access] = {true, 2, {TEXT(0)}},
	[SYS_faccessat] = {true, 3, {TEXT(1)}},
	[SYS_chdir] = {true, 1, {TEXT(0)}},
	[SYS_chmod] = {true, 2, {TEXT(0)}},
	[SYS_fchmodat] = {true, 3, {TEXT(1)}},
	[SYS_chown] = {true, 3, {TEXT(0)}},
	[SYS_fchownat] = {true, 5, {TEXT(1)}},
	[SYS_truncate] = {true, 2, {TEXT(0)}},
	[SYS_mkdir] = {true, 2, {TEXT(0)}},
	[SYS_mkdirat] = {true, 3, {TEXT(1)}},
	[SYS_rmdir] = {true, 1, {TEXT(0)}},
	[SYS_unlink] = {true, 1, {TEXT(0)}},
	[SYS_unlinkat] = {true, 3, {TEXT(1)}},
	[SYS_rename] = {true, 2, {TEXT(0), TEXT(1)}},
	[SYS_renameat] = {true, 4, {TEXT(1), TEXT(3)}},
	[SYS_renameat2] = {true, 5, {TEXT(1), TEXT(3)}},
	[SYS_link] = {true, 2, {TEXT(0), TEXT(1)}},
	[SYS_linkat] = {true, 5, {TEXT(1), TEXT(3)}},
	[SYS_symlink] = {true, 2, {TEXT(0), TEXT(1)}},
	[SYS_symlinkat] = {true, 3, {TEXT(0), TEXT(2)}},
	[SYS_utimensat] = {true, 4, {TEXT(1), LOOKS_AT(2, struct timespec[2])}},
	[SYS_execve] = {true, 3, {TEXT(0)}},
	[SYS_memfd_create] = {true, 2, {TEXT(0)}},

	[SYS_nanosleep] = {true, 2, {NEEDS(0, struct timespec), TIME_LEFT(1)}},
	[SYS_clock_nanosleep] = {true, 4, {NEEDS(2, struct timespec), TIME_LEFT(3)}},
	[SYS_clock_gettime] = {true, 2, {SETS(1, struct timespec)}},
	[SYS_clock_getres] = {true, 2, {SETS(1, struct timespec)}},
	[SYS_gettimeofday] = {true, 2, {SETS(0, struct timeval), SETS(1, struct timezone)}},
	[SYS_time] = {true, 1, {SETS(0, time_t)}},
	[SYS_times] = {true, 1, {SETS(0, struct tms)}},
	[SYS_getrusage] = {true, 2, {SETS(1, struct rusage)}},
	[SYS_getrlimit] = {true, 2, {SETS(1, struct rlimit)}},
	[SYS_prlimit64] = {true, 4, {NEEDS(2, struct rlimit), SETS(3, struct rlimit)}},
	[SYS_uname] = {true, 1, {SETS(0, struct utsname)}},
	[SYS_sysinfo] = {true, 1, {SETS(0, struct sysinfo)}},
	[SYS_wait4] = {true, 4, {SETS(1, int), SETS(3, struct rusage)}},
	[SYS_rt_sigaction] = {true, 4, {LOOKS_AT(1, uint64_t[4]), SETS(2, uint64_t[4])}},
	[SYS_rt_sigprocmask] = {true, 4, {LOOKS_AT(1, uint64_t), SETS(2, uint64_t)}},

	[SYS_close] = {true, .arguments = 1},
	[SYS_dup] = {true, .arguments = 1},
	[SYS_dup2] = {true, .arguments = 2},
	[SYS_dup3] = {true, .arguments = 3},
	[SYS_lseek] = {true, .arguments = 3},
	[SYS_ftruncate] = {true, .arguments = 2},
	[SYS_fsync] = {true, .arguments = 1},
	[SYS_fdatasync] = {true, .arguments = 1},
	[SYS_fchmod] = {true, .arguments = 2},
	[SYS_socket] = {true, .arguments = 3},
	[SYS_listen] = {true, .arguments = 2},
	[SYS_shutdown] = {true, .arguments = 2},
	[SYS_kill] = {true, .arguments = 2},
	[SYS_tgkill] = {true, .arguments = 3},
	[SYS_alarm] = {true, .arguments = 1},
	[SYS_exit] = {true, .arguments = 1},
	[SYS_exit_group] = {true, .arguments = 1},
	[SYS_mmap] = {true, .arguments = 4},
	[SYS_munmap] = {true, .arguments = 2},
	[SYS_mremap] = {true, .arguments = 4},
	[SYS_mprotect] = {true, .arguments = 3},
	[SYS_madvise] = {true, .arguments = 3},
	[SYS_brk] = {true, .arguments = 1},
	[SYS_futex] = {true, .arguments = 2},
	[SYS_getpid] = {true, .arguments = 0},
	[SYS_gettid] = {true, .arguments = 0},
	[SYS_getppid] = {true, .arguments = 0},
	[SYS_getuid] = {true, .arguments = 0},
	[SYS_geteuid] = {true, .arguments = 0},
	[SYS_getgid] = {true, .arguments = 0},
	[SYS_getegid] = {true, .arguments = 0},
	[SYS_sched_yield] = {true, .arguments = 0},
	[SYS_rt_sigreturn] = {true, .arguments = 0},
};

const struct syscall_buffers *syscall_buffers(uint64_t number)
{
	static const struct syscall_buffers unlisted;

	return number < G_N_ELEMENTS(table) ? &table[number] : &unlisted;
}

bool syscall_has_indirect_buffers(uint64_t number)
{
	for (unsigned i = 0; i < SYSCALL_BUFFERS; i++)
		if (syscall_buffers(number)->at[i].form >= BUFFER_VECTOR)
			return true;
	return false;
}

/* Drivers' numbers may lie about their sizes, so only the kernel's common ones are trusted. */
struct syscall_buffer ioctl_buffer(uint32_t request)
{
	switch (request) {
	case TCGETS:
		return (struct syscall_buffer)SETS(2, char[KERNEL_TERMIOS_BYTES]);
	case TIOCGWINSZ:
		return (struct syscall_buffer)SETS(2, struct winsize);
	case FIONREAD:
	case TIOCGPGRP:
		return (struct syscall_buffer)SETS(2, int);
	case FIONBIO:
		return (struct syscall_buffer)NEEDS(2, int);
	default:
		return (struct syscall_buffer){0};
	}
}
