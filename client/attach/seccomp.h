/* Nobody without privilege can read a seccomp filter. But we can try calls against our own. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool has_seccomp_filter(void);
/* Whether our filters let through all that a worker injects. Tried in a child. */
bool own_filter_allows_injection(void);
/* Whether this process has our filters, by inheritance, and no others. */
bool shares_own_filter(pid_t pid);
