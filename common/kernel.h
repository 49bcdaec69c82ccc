/*
 * What the headers of Linux 4.18 and glibc 2.28 lack. The machine that runs a build may be newer
 * than the one that made it, so nothing is left out for want of a name. Values are x86-64's.
 */
#pragma once

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* arch/x86/entry/syscalls/syscall_64.tbl */
#ifndef SYS_quotactl_fd
#undef SYS_io_uring_enter
#undef SYS_pidfd_open
#undef SYS_clone3
#undef SYS_pidfd_getfd
#undef SYS_epoll_pwait2
#define SYS_io_uring_enter 426
#define SYS_pidfd_open 434
#define SYS_clone3 435
#define SYS_pidfd_getfd 438
#define SYS_epoll_pwait2 441
#define SYS_quotactl_fd 443
#endif

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef PR_SET_SYSCALL_USER_DISPATCH
#define PR_SET_SYSCALL_USER_DISPATCH 59
#define PR_SYS_DISPATCH_OFF 0
#endif
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif
#ifndef TRAP_HWBKPT
#define TRAP_HWBKPT 4
#endif

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
struct __ptrace_rseq_configuration {
	uint64_t rseq_abi_pointer;
	uint32_t rseq_abi_size, signature, flags, pad;
};
#endif

/* Newer headers have it in an enum, which the preprocessor cannot ask for. */
#define PERF_FORMAT_LOST (1U << 4)

#if __has_include(<linux/io_uring.h>)
#include <linux/io_uring.h>
#else
#define IORING_ENTER_GETEVENTS (1U << 0)
#endif
#ifndef IORING_ENTER_EXT_ARG
#define IORING_ENTER_EXT_ARG (1U << 3)
struct io_uring_getevents_arg {
	uint64_t sigmask;
	uint32_t sigmask_sz, pad;
	uint64_t ts;
};
#endif

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 32)
extern const char *const sys_sigabbrev[NSIG];
#define sigabbrev_np(number) ((unsigned)(number) < NSIG ? sys_sigabbrev[number] : NULL)
#define sigdescr_np(number) ((unsigned)(number) < NSIG ? sys_siglist[number] : NULL)
#endif

#if __has_include(<sys/pidfd.h>)
#include <sys/pidfd.h>
#else
#define pidfd_open(pid, flags) ((int)syscall(SYS_pidfd_open, pid, flags))
#define pidfd_getfd(pidfd, fd, flags) ((int)syscall(SYS_pidfd_getfd, pidfd, fd, flags))
#endif
#ifndef PIDFD_THREAD
#define PIDFD_THREAD O_EXCL
#endif
