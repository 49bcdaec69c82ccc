/* What only the client knows of a trace: the command, and where it ran. */
#pragma once

#include "client/attach/cli/options.h"

/* A process's rank in an MPI or Slurm job, or else our own, or else -1. */
int process_rank(pid_t pid);

/* The client's members of the trace's header. */
json_t *describe_trace(const struct options *options);
