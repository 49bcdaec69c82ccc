#include "daemon/worker/ptrace/x86/stub.h"

#include <string.h>

/* A quick test spares nearly every stop a look-up. */
#define VDSO_MAX_BYTES (1 << 20)

/* What the call stub restores if the worker is no longer there to do it. */
struct stub_data {
	uint64_t rax, rcx, r11, arguments[SYSCALL_ARGUMENTS], rip, signal_mask;
	char text[24];
};

extern const uint8_t stub_call[], stub_call_data[], stub_transfer[], stub_end[];

_Static_assert(sizeof(struct stub_data) == 112, "the assembly below reserves this much");

/* Neither stub changes the flags or touches the stack. rcx and r11 are lost to any syscall. */
__asm__(".pushsection .rodata\n"
	".intel_syntax noprefix\n"
	".globl stub_call, stub_call_data, stub_transfer, stub_end\n"
	"stub_call:\n"
	"	syscall\n"
	"	mov eax, 14\n" /* rt_sigprocmask(SIG_SETMASK, &signal_mask, NULL, 8) */
	"	mov edi, 2\n"
	"	lea rsi, [rip + .Ldata + 80]\n"
	"	mov edx, 0\n"
	"	mov r10d, 8\n"
	"	syscall\n"
	"	mov rax, [rip + .Ldata]\n"
	"	mov rcx, [rip + .Ldata + 8]\n"
	"	mov r11, [rip + .Ldata + 16]\n"
	"	mov rdi, [rip + .Ldata + 24]\n"
	"	mov rsi, [rip + .Ldata + 32]\n"
	"	mov rdx, [rip + .Ldata + 40]\n"
	"	mov r10, [rip + .Ldata + 48]\n"
	"	mov r8, [rip + .Ldata + 56]\n"
	"	mov r9, [rip + .Ldata + 64]\n"
	"	jmp [rip + .Ldata + 72]\n"
	"stub_call_data:\n"
	".Ldata:	.skip 112\n"
	"stub_transfer:\n"
	"	syscall\n"
	"	mov rcx, rax\n" /* an error after some progress reports the progress */
	"	bswap rcx\n"
	"	movzx ecx, cl\n"
	"	jrcxz 1f\n"
	"	mov eax, 0\n"
	"1:	mov rdi, [rbx + 16]\n"
	"	mov ecx, [rdi]\n"
	"	lea ecx, [rax + rcx]\n"
	"	mov [rdi], ecx\n"
	"	mov eax, [rbx + 24]\n"
	"	mov rdi, [rbx + 40]\n"
	"	mov rsi, [rbx + 48]\n"
	"	mov rdx, [rbx + 56]\n"
	"	mov r10, [rbx + 64]\n"
	"	mov r8, [rbx + 72]\n"
	"	mov r9, [rbx + 80]\n"
	"	mov rcx, [rbx + 8]\n"
	"	mov rbx, [rbx]\n"
	"	jmp rcx\n"
	"stub_end:\n"
	".att_syntax\n"
	".popsection\n");

const uint8_t *stub_code(enum stub stub)
{
	return stub == STUB_CALL ? stub_call : stub_transfer;
}

size_t stub_size(enum stub stub)
{
	return (uintptr_t)(stub == STUB_CALL ? stub_transfer : stub_end) -
	       (uintptr_t)stub_code(stub);
}

uint64_t stub_address(const struct space *space, enum stub stub)
{
	const struct region *vdso = maps_find(&space->maps, space->maps.vdso);

	if (!vdso || strcmp(vdso->mapping.path, "[vdso]") != 0)
		return 0;
	return vdso->mapping.end - ((uintptr_t)stub_end - (uintptr_t)stub_code(stub));
}

bool stub_contains(const struct space *space, uint64_t pc, enum stub stub)
{
	return pc - space->maps.vdso < VDSO_MAX_BYTES &&
	       pc - stub_address(space, stub) < stub_size(stub);
}

bool stubs_contain(const struct space *space, uint64_t pc)
{
	return stub_contains(space, pc, STUB_CALL) || stub_contains(space, pc, STUB_TRANSFER);
}

static size_t data_offset(void)
{
	return (uintptr_t)stub_call_data - (uintptr_t)stub_call;
}

size_t stub_make_call(uint8_t image[STUB_MAX_BYTES], const struct user_regs_struct *regs,
		      uint64_t signal_mask, const char *text)
{
	struct stub_data data = {.rax = regs->rax,
				 .rcx = regs->rcx,
				 .r11 = regs->r11,
				 .rip = regs->rip,
				 .signal_mask = signal_mask};

	syscall_get_arguments(regs, false, data.arguments);
	g_strlcpy(data.text, text, sizeof(data.text));
	memcpy(mempcpy(image, stub_call, data_offset()), &data, sizeof(data));
	return data_offset() + offsetof(struct stub_data, text);
}

void stub_enter_call(struct thread *thread)
{
	thread->regs.rip = stub_address(thread->space, STUB_CALL) + SYSCALL_LENGTH;
	thread->regs.eflags &= ~X86_FLAG_TRAP;
}

void stub_recover(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct stub_data data;

	if (!stub_contains(thread->space, regs->rip, STUB_CALL) ||
	    !SPACE_GET(thread->space, stub_address(thread->space, STUB_CALL) + data_offset(),
		       &data))
		return;
	thread_set_signal_mask(thread, data.signal_mask);
	syscall_prepare(regs, data.rip, data.rax, data.arguments);
	regs->rcx = data.rcx;
	regs->r11 = data.r11;
	thread_store_registers(thread);
}

void stub_leave_transfer(struct thread *thread, const struct transfer_frame *frame)
{
	struct user_regs_struct *regs = &thread->regs;

	syscall_prepare(regs, frame->pc, frame->result, frame->arguments);
	regs->orig_rax = frame->number;
	regs->rbx = frame->saved_register;
	regs->rcx = frame->pc;
}
