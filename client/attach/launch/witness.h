/*
 * A launched command is in our process group. A signal to the group reaches it by itself, one to us
 * alone must be passed on, and their siginfo is the same. The witness, an idle process in the same
 * group, tells them apart.
 */
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct witness {
	pid_t pid; /* 0 if there is none */
	int fd;
};

/* Forks, so call it before starting a thread. The witness inherits the blocked signals. */
bool witness_start(struct witness *witness, GError **error);
/* Whether it got this signal too. Ask once for each signal that we get. */
bool witness_saw(const struct witness *witness, int number);
void witness_stop(struct witness *witness);
