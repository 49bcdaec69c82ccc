/* Runs a seccomp filter on an x86-64 system call that is only partly known. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The SECCOMP_RET_ action of the highest precedence that the filter can give, at any pc. arguments
 * has six words, or is NULL for any. A filter that cannot be followed gives the worst action.
 */
uint32_t bpf_worst_action(const struct sock_filter *code, size_t length, uint32_t number,
			  const uint64_t *arguments);
