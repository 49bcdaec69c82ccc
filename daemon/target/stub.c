#include "daemon/target/stub.h"

#include "daemon/target/tracer.h"

#include <string.h>

/* A quick test spares nearly every stop a look-up. */
#define VDSO_MAX_BYTES (1 << 20)

_Static_assert(sizeof(struct stub_data) == 112, "the assembly below reserves this much");

/* Neither stub changes the flags. The transfer stub may: rcx and r11 are lost to any syscall. */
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
	"	test rax, rax\n" /* an error after some progress reports the progress */
	"	jns 1f\n"
	"	xor eax, eax\n"
	"1:	pop rcx\n"
	"	add rax, rcx\n"
	"	pop rdi\n"
	"	pop rsi\n"
	"	pop rdx\n"
	"	pop rcx\n"
	"	popfq\n"
	"	pop rsp\n"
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
