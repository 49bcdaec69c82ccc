/* Finds the ranks of a running job on this node. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Both return a pid_t for each rank, and join the scope. `job` is Slurm's ID or ID.STEP. */
GArray *ranks_of_job(const char *job);
GArray *ranks_of_launcher(pid_t launcher);
