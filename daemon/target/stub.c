#include "daemon/target/stub.h"

#include "daemon/target/tracer.h"

#include <string.h>

/* A quick test spares nearly every stop a look-up. */
#define VDSO_MAX_BYTES (1 << 20)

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

uint64_t stub_address(const struct space *space, const uint8_t *part)
{
	const struct region *vdso = maps_find(&space->maps, space->maps.vdso);

	if (!vdso || strcmp(vdso->mapping.path, "[vdso]") != 0)
		return 0;
	return vdso->mapping.end - ((uintptr_t)stub_end - (uintptr_t)part);
}

bool stub_contains(const struct space *space, uint64_t pc, const uint8_t *from, const uint8_t *to)
{
	return pc - space->maps.vdso < VDSO_MAX_BYTES && pc >= stub_address(space, from) &&
	       pc < stub_address(space, to);
}
