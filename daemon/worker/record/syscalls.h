/* For an engine that logs some system calls itself, with no stop. */
#pragma once

#include "daemon/worker/record/recorder.h"

struct whole_syscall {
	uint64_t number, arguments[SYSCALL_ARGUMENTS], result;
	uint64_t ended_ticks, ended_cpu; /* as in a stamp */
};

/* Returns the path of a block that has only the instruction of a call. */
uint64_t syscall_define_block(struct writer *writer, uint64_t pc, uint32_t mapping, bool is_compat);
/* It comes after that block's run. */
void syscall_record_whole(struct recorder *recorder, const struct whole_syscall *call);
