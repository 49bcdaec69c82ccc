/* A child process to be traced, which changes on command. There is one at a time. */
#pragma once

#include <sys/types.h>

enum command {
	NOTHING,
	HIDE,
	LOAD_FILTER,
	OPEN_MEMFD,
	OPEN_PIPE,
	/* These get no answer. */
	END_LEADER,
	RUN_ANOTHER_PROGRAM
};

/* With this uid and gid, unless it is our own uid. */
pid_t puppet_start(uid_t uid);
void puppet_end(void);
/* Waits for the command's result, which is negative if it failed. */
int puppet_ask(enum command command);
