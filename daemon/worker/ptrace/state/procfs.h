/* A thread's files in /proc, reached through its process's pinned directory. */
#pragma once

#include "common/proc/maps.h"
#include "common/proc/status.h"
#include "daemon/worker/ptrace/state/thread.h"

#include <fcntl.h>

struct statx;

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

static inline bool blocks_all_but(uint64_t mask, uint64_t open)
{
	return (mask | open | signal_bit(SIGKILL) | signal_bit(SIGSTOP)) == UINT64_MAX;
}

#define CRASH_SIGNALS                                                                         \
	(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) | \
	 signal_bit(SIGABRT) | signal_bit(SIGTRAP) | signal_bit(SIGSYS))

int procfs_open_descriptor(const struct thread *thread, const char *name, int flags);
/* The caller frees these. They are empty if the thread is gone. */
char *procfs_read_link(const struct thread *thread, const char *name);
/* Its first page, without a final line break. */
char *procfs_read_text(const struct thread *thread, const char *name);

bool procfs_read_status(const struct thread *thread, struct task_status *status);
/* A number from the stat file, counted from 1 as proc(5) does, and after the state. */
uint64_t procfs_read_stat_field(const struct thread *thread, unsigned number);
/* Of its whole process, to a hundredth of a second. */
uint64_t procfs_read_user_ns(const struct thread *thread);
/* The soft limit with this label in the limits file; UINT64_MAX for none. */
uint64_t procfs_read_limit(const struct thread *thread, const char *label);
/* The type of what a link such as "fd/N" leads to. */
bool procfs_stat(const struct thread *thread, const char *name, struct statx *facts);
