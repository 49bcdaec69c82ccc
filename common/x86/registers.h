/* What code that is not particular to x86 needs of a thread's registers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define RED_ZONE 128
#define SYSCALL_LENGTH 2
#define X86_FLAG_TRAP 0x100ULL
#define COMPAT_SYS_CLONE 120
#define COMPAT_SYS_VFORK 190
#define USER_CODE_SEGMENT_64 0x33

/* Each can be assigned to. */
#define PC_OF(regs) ((regs).rip)
#define SP_OF(regs) ((regs).rsp)
#define THREAD_POINTER_OF(regs) ((regs).fs_base)
#define RESULT_OF(regs) ((regs).rax)
#define CALL_OF(regs) ((regs).orig_rax) /* the system call's number, or NO_CALL */
#define NO_CALL UINT64_MAX

static inline bool registers_are_64_bit(const struct user_regs_struct *regs)
{
	return regs->cs == USER_CODE_SEGMENT_64;
}

static inline bool registers_are_in_call(const struct user_regs_struct *regs)
{
	return (int64_t)regs->orig_rax >= 0;
}

static inline bool x86_is_canonical(uint64_t address)
{
	return (int64_t)address >> 47 == 0 || (int64_t)address >> 47 == -1;
}

/* The instruction that makes a system call in either ABI. */
const uint8_t *syscall_instruction(bool is_compat);
void syscall_get_arguments(const struct user_regs_struct *regs, bool is_compat,
			   uint64_t arguments[6]);
/* Has the thread run the syscall instruction at pc, with this number and these arguments. */
void syscall_prepare(struct user_regs_struct *regs, uint64_t pc, uint64_t number,
		     const uint64_t arguments[6]);
/* Puts a thread that is in a call back before its instruction, to make this call there. */
void syscall_rewind(struct user_regs_struct *regs, uint64_t number);

/* A stopped tracee's NT_X86_XSTATE, into x86_xsave_size() bytes. Returns its size, or 0. */
size_t x86_read_xsave(pid_t tid, uint8_t *buffer);
