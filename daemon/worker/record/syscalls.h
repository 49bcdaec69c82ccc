/* For an engine that knows more of a system call than its stop shows, or that has no stop. */
#pragma once

#include "daemon/worker/record/recorder.h"

struct whole_syscall {
	uint64_t number, arguments[SYSCALL_ARGUMENTS], result, pc;
	uint64_t ended_ticks, ended_cpu; /* as in a stamp */
};

/* Returns the path of a block that has only the instruction of a call. */
uint64_t syscall_define_block(struct writer *writer, uint64_t pc, uint32_t mapping, bool is_compat);
/* The thread is sent to a call's instruction that has prefixes, which a stop cannot tell. */
void syscall_expect(struct thread *thread, uint64_t return_pc, uint64_t path);
/* It comes after that block's run. */
void syscall_record_whole(struct recorder *recorder, const struct whole_syscall *call);
