/* What only the client knows of a trace: the command, and where it ran. */
#pragma once

#include "client/attach/cli/options.h"

/* The zero-separated words of a file in /proc/PID; none if it cannot be read. */
char **process_words(pid_t pid, const char *name);
/* -1 if it has none. *source is the variable's position; an MPI's come before Slurm's. It may be
 * NULL. */
int rank_in(char **environment, unsigned *source);
/* A process's rank in an MPI or Slurm job, or else our own, or else -1. */
int process_rank(pid_t pid);

/* The client's members of the trace's header. */
json_t *describe_trace(const struct options *options);
