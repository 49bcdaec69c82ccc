#pragma once

#include "proto/tracerd.h"

/* The caller frees it. */
char *syscall_name(uint64_t number, enum tracerd_syscall_abi abi);
