/* What /proc says of a task. Names are relative to a directory descriptor, which pins the task. */
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <sys/types.h>

/* It has some, but Linux before 5.9 does not say how many. */
#define FILTERS_UNCOUNTED UINT32_MAX

struct task_status {
	char name[64];
	pid_t pid, parent, tracer; /* pid is the process's, also for a thread */
	uid_t uids[3];		   /* real, effective, saved */
	gid_t gids[3];
	uint64_t effective_capabilities, permitted_capabilities;
	unsigned threads;
	unsigned namespace_depth; /* in how many pid namespaces it has a number */
	bool has_memory;	  /* not a kernel thread, a zombie, or about to be one */
	pid_t innermost_tid;	  /* as its own pid namespace has it */
	char state;
	uint64_t switches; /* how often it has gone to sleep, or stopped */
	uint64_t mapped_bytes, locked_bytes;
	uint64_t own_pending, pending, blocked, ignored, caught; /* bit n - 1 is signal n */
	unsigned seccomp_mode, seccomp_filters;
	bool shadow_stack;
};

/* -1 with ERROR_GONE if there is no such task. */
int proc_open(pid_t pid, GError **error);
/* A whole file of up to `limit` bytes, or its start. NULL with errno set on failure. */
GString *proc_read(int directory, const char *name, size_t limit);
/* ERROR_GONE once the task has been reaped. A tid of 0 means the directory's own task. */
bool task_status_read(int directory, pid_t tid, struct task_status *status, GError **error);
/* The same by number, where nothing rests on the task being the one that was meant. */
bool task_status_of(pid_t tid, struct task_status *status, GError **error);
/* The first thread that has not exited, which need not be the leader; 0 if there is none. */
pid_t find_live_thread(int directory);

/* kernel.yama.ptrace_scope; 0 on a kernel without Yama. */
bool read_ptrace_scope(int *scope, GError **error);
uint64_t own_resident_bytes(void);
/* Whether the kernel tells us physical addresses. It gives 0 without CAP_SYS_ADMIN. */
bool may_read_frames(void);

/* From an entry of /proc/PID/pagemap: the number of its frame, or 0. */
static inline uint64_t pagemap_frame(uint64_t entry)
{
	return entry >> 63 ? entry & ((UINT64_C(1) << 55) - 1) : 0;
}
