#pragma once

/*
 * Makes each system call that a worker injects into a target, with like arguments. Returns the name
 * of the first that fails, or NULL. A seccomp filter may kill the caller instead, and signal
 * actions change, so call it in a process that is then thrown away.
 */
const char *try_injected_calls(void);
