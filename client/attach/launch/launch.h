/* A command that waits, as our child, until the worker holds it. */
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct launch {
	pid_t pid; /* 0 if there is none */
	int fd;	   /* our line to the child, which its exec closes */
	const char *name;
	bool released;
};

/* The file that a command's name stands for. Else NULL, and the exit status that a shell gives. */
char *find_command(const char *name, int *status, GError **error);

/* As fork(), and gives each side its end of a socket for packets. */
pid_t fork_with_socket(int *fd);

/*
 * Forks. Call it before changing anything that a command inherits, and before starting a thread.
 * lend_stderr makes our stderr its stdout.
 */
bool launch_start(struct launch *launch, const char *path, char **command, bool lend_stderr,
		  GError **error);
/* Closes our copies of the command's descriptors but stderr, so that its close() is the last. */
void drop_inherited_descriptors(bool keep_stdout);
/* Has the child allow this process to trace it, as Yama's level 1 requires. */
bool launch_name_tracer(struct launch *launch, pid_t tracer, GError **error);
/* Lets it exec. */
void launch_release(struct launch *launch);
/* Ends a child that was never released. */
void launch_cancel(struct launch *launch);

/* Waits until a released child has tried its exec, so nothing may be holding it. */
bool launch_check_exec(const struct launch *launch, GError **error);
bool launch_has_exited(const struct launch *launch);
/* Waits for the exit, and leaves the zombie, so that the pid still means the command. */
void launch_wait(const struct launch *launch);
/* Reaps the child and returns its status, as a shell would. */
int launch_finish(struct launch *launch);
