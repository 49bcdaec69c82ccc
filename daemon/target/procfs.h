/* A thread's files in /proc, reached through its process's pinned directory. */
#pragma once

#include "proto/tracerd.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct thread;

struct task_status {
	char state;
	pid_t tgid;
	unsigned threads;
	uint64_t pending, blocked, ignored, caught; /* bit n - 1 is signal n */
	uint64_t capabilities;			    /* effective */
	unsigned seccomp_mode, seccomp_filters;
	bool shadow_stack;
};

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

int procfs_open_descriptor(const struct thread *thread, const char *name, int flags);
FILE *procfs_open(const struct thread *thread, const char *name);
/* The caller frees these. They are empty if the thread is gone. */
char *procfs_read_link(const struct thread *thread, const char *name);
char *procfs_read_line(const struct thread *thread, const char *name);

bool procfs_read_status(const struct thread *thread, struct task_status *status);
/* One line of a maps file. mapping->path points into it. */
bool procfs_parse_mapping(char *line, struct tracerd_mapping *mapping);
/* Whether the descriptor that name ("fd/N") stands for is a regular file or a disk. */
bool procfs_descriptor_is_file(const struct thread *thread, const char *name);
