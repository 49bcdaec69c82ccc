#include "common/x86/registers.h"

#include "common/x86/xsave.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

const uint8_t *syscall_instruction(bool is_compat)
{
	return (const uint8_t *)(is_compat ? "\xcd\x80" : "\x0f\x05");
}

void syscall_get_arguments(const struct user_regs_struct *regs, bool is_compat,
			   uint64_t arguments[6])
{
	const uint64_t native[] = {regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9};
	const uint32_t compat[] = {regs->rbx, regs->rcx, regs->rdx,
				   regs->rsi, regs->rdi, regs->rbp};

	for (int i = 0; i < 6; i++)
		arguments[i] = is_compat ? compat[i] : native[i];
}

void syscall_prepare(struct user_regs_struct *regs, uint64_t pc, uint64_t number,
		     const uint64_t arguments[6])
{
	regs->rip = pc;
	regs->rax = number;
	regs->orig_rax = NO_CALL;
	regs->rdi = arguments[0];
	regs->rsi = arguments[1];
	regs->rdx = arguments[2];
	regs->r10 = arguments[3];
	regs->r8 = arguments[4];
	regs->r9 = arguments[5];
}

void syscall_rewind(struct user_regs_struct *regs, uint64_t number)
{
	regs->rip -= SYSCALL_LENGTH;
	regs->rax = number;
	regs->orig_rax = NO_CALL;
}

size_t x86_read_xsave(pid_t tid, uint8_t *buffer)
{
	struct iovec area = {buffer, x86_xsave_size()};

	return ptrace(PTRACE_GETREGSET, tid, (uintptr_t)NT_X86_XSTATE, &area) < 0 ? 0
										  : area.iov_len;
}
