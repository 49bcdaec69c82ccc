/*
 * Makes a program's system call from the cache, with no stop, if it will not wait. A call that may
 * wait is refused, and so is made at its native address under ptrace: there a signal's handler can
 * unwind it, and a detach or the worker's death leaves nothing of ours in its way.
 */
#include "common/syscall_buffers.h"
#include "daemon/worker/engines/x86/translate/cache/routines.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define TABLE_CALLS 512
/* A call's byte in the table is its enum promptness, with these. */
#define KIND_MASK 15
#define IS_SIZED 16	 /* its third argument counts bytes */
#define HAS_TELLER 32	 /* an argument has its MSG_ flags or its timeout */
#define TELLER_FOURTH 64 /* or else the third */

#define WAKING_FUTEX_CALLS                                                                    \
	(1 << FUTEX_WAKE | 1 << FUTEX_REQUEUE | 1 << FUTEX_CMP_REQUEUE | 1 << FUTEX_WAKE_OP | \
	 1 << FUTEX_WAKE_BITSET)
/* Only /proc has files with such small blocks, and a write to one of those can patch code. */
#define PROC_BLOCK_SIZE 1024
/* A detach waits for the call, so it must not take long. */
#define LARGEST_FILE_TRANSFER (1 << 20)
#define MEMORY_DEVICES 1 /* the major number of /dev/null (3), zero and the two random ones (9) */

extern const uint8_t direct_begin[], direct_returned[], direct_noted[], direct_refused[],
	direct_table[], direct_end[];

static const uint8_t borrowed[] = {X86_RAX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_R8, X86_R9};

#define SET(name, value) __asm__(".set .L" #name ", %c0" : : "i"((long)(value)))
#define SET_SLOT(name, member) SET(name, SLOT(member))

/*
 * It is never called. The code is copied into each cache, and entered with every register that it
 * uses, and the flags, in the slots. It leaves at its end, or through the resume slot.
 */
__attribute__((used, noinline)) static void assemble(void)
{
	SET(rax, GPR_SLOT(X86_RAX));
	SET(rdx, GPR_SLOT(X86_RDX));
	SET(rsi, GPR_SLOT(X86_RSI));
	SET(rdi, GPR_SLOT(X86_RDI));
	SET(r8, GPR_SLOT(X86_R8));
	SET(r9, GPR_SLOT(X86_R9));
	SET(r10, GPR_SLOT(X86_R10));
	SET(r11, GPR_SLOT(X86_R11));
	SET_SLOT(pc, pc);
	SET_SLOT(cursor, cursor);
	SET_SLOT(resume, resume);
	SET_SLOT(own_address, own_address);
	SET_SLOT(life_sign, direct.life_sign);
	SET_SLOT(is_recalled, direct.is_recalled);
	SET_SLOT(in_call, direct.in_call);
	SET_SLOT(calls, direct.calls);
	SET_SLOT(flags, flags);
	SET_SLOT(is_trial, direct.is_trial);
	SET_SLOT(result, direct.result);
	SET_SLOT(r11_after, direct.r11_after);
	SET_SLOT(began, direct.began);
	SET_SLOT(ended, direct.ended);
	SET_SLOT(probe, direct.probe);
	SET_SLOT(probe_events, direct.probe.events);
	SET_SLOT(file, direct.file);
	SET_SLOT(file_mode, direct.file.stx_mode);
	SET_SLOT(file_block, direct.file.stx_blksize);
	SET_SLOT(file_major, direct.file.stx_rdev_major);
	SET_SLOT(file_minor, direct.file.stx_rdev_minor);
	SET(IN_SLOW_CALL, IN_SLOW_CALL);
	SET(IN_WAKEABLE_CALL, IN_WAKEABLE_CALL);
	SET(ALWAYS, PROMPT_ALWAYS);
	SET(BY_PATH, PROMPT_BY_PATH);
	SET(IF_READABLE, PROMPT_IF_READABLE);
	SET(IF_WRITABLE, PROMPT_IF_WRITABLE);
	SET(ON_TRIAL, PROMPT_ON_TRIAL);
	SET(FUTEX, PROMPT_FUTEX);
	SET(FCNTL, PROMPT_FCNTL);
	SET(FUTEX_COMMAND, FUTEX_CMD_MASK);
	SET(WAKING_FUTEX_CALLS, WAKING_FUTEX_CALLS);
	SET(DONTWAIT, MSG_DONTWAIT);
	SET(WAITALL, MSG_WAITALL);
	/* Plain fstat would make NFS flush the file, and Lustre ask its servers. */
	SET(STATX_FLAGS, AT_EMPTY_PATH | AT_STATX_DONT_SYNC);
	SET(LARGEST_FILE_TRANSFER, LARGEST_FILE_TRANSFER);

#define N(constant) G_STRINGIFY(constant)
	// clang-format off
	__asm__(".pushsection .rodata\n"
		".intel_syntax noprefix\n"
		".globl direct_begin, direct_returned, direct_noted, direct_refused\n"
		".globl direct_table, direct_end\n"
		/* The exchange is a fence: either the worker sees in_call, or we see its recall. */
		"direct_begin:\n"
		"	mov eax, offset .LIN_SLOW_CALL\n"
		"	xchg gs:[.Lin_call], rax\n"
		"	cmp qword ptr gs:[.Lis_recalled], 0\n"
		"	jne .Lrefuse\n"
		"	mov rcx, gs:[.Llife_sign]\n"
		"	cmp byte ptr [rcx], 0\n"
		"	je .Lrefuse\n"
		"	mov qword ptr gs:[.Lis_trial], 0\n"
		"	mov rax, gs:[.Lrax]\n"
		"	cmp rax, " N(TABLE_CALLS) "\n"
		"	jae .Lrefuse\n"
		/* r9 keeps the call's byte, and r8 gets the telling argument or 0. */
		"	lea rcx, [rip + .Ltable]\n"
		"	movzx r9d, byte ptr [rcx + rax]\n"
		"	xor r8d, r8d\n"
		"	test r9b, " N(HAS_TELLER) "\n"
		"	cmovnz r8, rdx\n"
		"	test r9b, " N(TELLER_FOURTH) "\n"
		"	cmovnz r8, gs:[.Lr10]\n"
		"	mov eax, r9d\n"
		"	and eax, " N(KIND_MASK) "\n"
		"	cmp eax, offset .LALWAYS\n"
		"	je .Lmake\n"
		"	cmp eax, offset .LBY_PATH\n"
		"	je .Lmake_wakeable\n"
		"	cmp eax, offset .LIF_READABLE\n"
		"	je .Ltransfer\n"
		"	cmp eax, offset .LIF_WRITABLE\n"
		"	je .Ltransfer\n"
		"	cmp eax, offset .LFUTEX\n"
		"	je .Lfutex\n"
		"	cmp eax, offset .LFCNTL\n"
		"	je .Lfcntl\n"
		"	cmp eax, offset .LON_TRIAL\n"
		"	jne .Lrefuse\n"
		"	test r8d, r8d\n"
		"	setnz byte ptr gs:[.Lis_trial]\n"
		"	jmp .Lmake\n"

		".Lfutex:\n"
		"	and esi, offset .LFUTEX_COMMAND\n"
		"	cmp esi, 31\n"
		"	ja .Lrefuse\n"
		"	mov eax, offset .LWAKING_FUTEX_CALLS\n"
		"	bt eax, esi\n"
		"	jc .Lmake\n"
		"	jmp .Lrefuse\n"

		".Lfcntl:\n"
		"	cmp esi, " N(F_SETFL) "\n"
		"	jbe .Lmake\n"
		"	cmp esi, " N(F_DUPFD_CLOEXEC) "\n"
		"	je .Lmake\n"
		"	jmp .Lrefuse\n"

		".Ltransfer:\n"
		"	test r8d, offset .LDONTWAIT\n"
		"	jnz .Lmake\n"
		"	test r8d, offset .LWAITALL\n"
		"	jnz .Lrefuse\n"
		"	lea rsi, [rip + .Lempty_path]\n"
		"	mov edx, offset .LSTATX_FLAGS\n"
		"	mov r10d, 1\n" /* STATX_TYPE */
		"	mov r8, gs:[.Lown_address]\n"
		"	add r8, offset .Lfile\n"
		"	mov eax, " N(SYS_statx) "\n"
		"	syscall\n"
		"	test eax, eax\n"
		"	jnz .Lrefuse\n"
		/* From here r8 has the size, or the largest number if the call has none. */
		"	mov r8, -1\n"
		"	test r9b, " N(IS_SIZED) "\n"
		"	cmovnz r8, gs:[.Lrdx]\n"
		"	movzx r10d, word ptr gs:[.Lfile_mode]\n"
		"	and r10d, " N(S_IFMT) "\n"
		"	cmp r10d, " N(S_IFCHR) "\n"
		"	je .Ldevice\n"
		"	cmp r10d, " N(S_IFBLK) "\n"
		"	je .Lrefuse\n"
		"	cmp r10d, " N(S_IFREG) "\n"
		"	jne .Lchannel\n"
		"	cmp dword ptr gs:[.Lfile_block], " N(PROC_BLOCK_SIZE) "\n"
		"	je .Lrefuse\n"
		"	cmp r8, offset .LLARGEST_FILE_TRANSFER\n"
		"	jle .Lmake\n"
		"	jmp .Lrefuse\n"

		/* The endless ones look for a signal between pages. Any other driver may wait. */
		".Ldevice:\n"
		"	cmp dword ptr gs:[.Lfile_major], " N(MEMORY_DEVICES) "\n"
		"	jne .Lrefuse\n"
		"	cmp dword ptr gs:[.Lfile_minor], 3\n"
		"	je .Lmake\n"
		"	cmp dword ptr gs:[.Lfile_minor], 9\n"
		"	ja .Lrefuse\n"
		"	cmp r8, " N(PIPE_BUF) "\n"
		"	jbe .Lmake_wakeable\n"
		"	jmp .Lrefuse\n"

		".Lchannel:\n"
		"	mov esi, " N(F_GETFL) "\n"
		"	mov eax, " N(SYS_fcntl) "\n"
		"	syscall\n"
		"	test eax, " N(O_NONBLOCK) "\n"
		"	jnz .Lmake_wakeable\n"
		/* Of the descriptors with no type, perf's would lose a wake-up to our poll. */
		"	test r10d, r10d\n"
		"	jz .Lrefuse\n"
		"	mov gs:[.Lprobe], edi\n"
		"	mov word ptr gs:[.Lprobe_events], " N(POLLIN) "\n"
		"	mov eax, r9d\n"
		"	and eax, " N(KIND_MASK) "\n"
		"	cmp eax, offset .LIF_READABLE\n"
		"	je .Lask\n"
		"	mov word ptr gs:[.Lprobe_events], " N(POLLOUT) "\n"
		"	cmp r8, " N(PIPE_BUF) "\n"
		"	ja .Lrefuse\n"
		".Lask:\n"
		"	mov rdi, gs:[.Lown_address]\n"
		"	add rdi, offset .Lprobe\n"
		"	mov esi, 1\n"
		"	xor edx, edx\n"
		"	mov eax, " N(SYS_poll) "\n"
		"	syscall\n"
		"	cmp eax, 1\n"
		"	jne .Lrefuse\n"

		".Lmake_wakeable:\n"
		"	mov qword ptr gs:[.Lin_call], offset .LIN_WAKEABLE_CALL\n"
		".Lmake:\n"
		"	rdtscp\n"
		"	mov gs:[.Lbegan], eax\n"
		"	mov gs:[.Lbegan + 4], edx\n"
		"	mov gs:[.Lbegan + 8], rcx\n"
		"	mov rdx, gs:[.Lrdx]\n"
		"	mov r10, gs:[.Lr10]\n"
		"	cmp byte ptr gs:[.Lis_trial], 0\n"
		"	je .Lload\n"
		"	xor eax, eax\n"
		"	test r9b, " N(TELLER_FOURTH) "\n"
		"	cmovz rdx, rax\n"
		"	cmovnz r10, rax\n"
		".Lload:\n"
		"	mov rdi, gs:[.Lrdi]\n"
		"	mov rsi, gs:[.Lrsi]\n"
		"	mov r8, gs:[.Lr8]\n"
		"	mov r9, gs:[.Lr9]\n"
		"	mov rax, gs:[.Lflags]\n"
		"	add al, 127\n"
		"	sahf\n"
		"	mov rax, gs:[.Lrax]\n"
		"	syscall\n"
		"direct_returned:\n"
		"	mov gs:[.Lresult], rax\n"
		"direct_noted:\n"
		"	mov gs:[.Lr11_after], r11\n"
		"	cmp byte ptr gs:[.Lis_trial], 0\n"
		"	je .Lno_trial\n"
		"	test rax, rax\n"
		"	jle .Lrefuse\n"
		/* While the worker lives, a signal with a handler would have stopped us by now. */
		".Lno_trial:\n"
		"	cmp rax, -" N(EINTR) "\n"
		"	jne .Lmade\n"
		"	cmp qword ptr gs:[.Lrax], " N(SYS_close) "\n"
		"	je .Lmade\n"
		"	mov rcx, gs:[.Llife_sign]\n"
		"	cmp byte ptr [rcx], 0\n"
		"	jne .Lrefuse\n"
		".Lmade:\n"
		"	rdtscp\n"
		"	mov gs:[.Lended], eax\n"
		"	mov gs:[.Lended + 4], edx\n"
		"	mov gs:[.Lended + 8], rcx\n"
		"	mov qword ptr gs:[.Lin_call], 0\n"
		"	inc qword ptr gs:[.Lcalls]\n"
		"	mov rax, gs:[.Lr11_after]\n"
		"	mov gs:[.Lr11], rax\n"
		"	mov rcx, gs:[.Lpc]\n"
		"	add rcx, 2\n"
		"	mov rax, gs:[.Lflags]\n"
		"	add al, 127\n"
		"	sahf\n"
		"	mov rax, gs:[.Lresult]\n"
		"	mov rdx, gs:[.Lrdx]\n"
		"	mov r11, gs:[.Lcursor]\n"
		"	jmp qword ptr gs:[.Lresume]\n"
		".Lempty_path:\n"
		"	.byte 0\n"
		"direct_table:\n"
		".Ltable:\n"
		"	.skip " N(TABLE_CALLS) "\n"
		"direct_refused:\n"
		".Lrefuse:\n"
		"	mov qword ptr gs:[.Lin_call], 0\n"
		"direct_end:\n"
		".att_syntax\n"
		".popsection\n");
	// clang-format on
}

static uint8_t table_entry(unsigned number, bool follows_kernel)
{
	const struct syscall_traits *traits = syscall_traits(number);
	unsigned teller = traits->promptness == PROMPT_ON_TRIAL ? traits->timeout_argument
								: traits->flags_argument;

	if (follows_kernel && syscall_has_indirect_buffers(number))
		return PROMPT_NEVER;
	return traits->promptness | (traits->cargo == CARGO_BUFFER ? IS_SIZED : 0) |
	       (teller ? HAS_TELLER : 0) | (teller == 3 ? TELLER_FOURTH : 0);
}

static void copy_code(struct assembler *a, const uint8_t *start, const uint8_t *end, uint16_t flags)
{
	a->state.flags = POINT_FLAGS_IN_SLOT | flags;
	asm_bytes(a, start, (uintptr_t)end - (uintptr_t)start);
}

uint32_t emit_direct_call(struct assembler *a, uint32_t syscall_doorbell, bool follows_kernel)
{
	uint32_t entrance = a->at;

	emit_unless_direct(a, syscall_doorbell);
	emit_save_position(a);
	for (size_t i = 0; i < G_N_ELEMENTS(borrowed); i++)
		asm_spill(a, borrowed[i]);
	asm_flags_to_ax(a);
	asm_store(a, at_slot(SLOT(flags)), X86_RAX);

	copy_code(a, direct_begin, direct_returned, 0);
	copy_code(a, direct_returned, direct_noted, POINT_AFTER_CALL | POINT_RESULT_IN_RAX);
	copy_code(a, direct_noted, direct_table, POINT_AFTER_CALL);
	for (unsigned number = 0; number < TABLE_CALLS; number++)
		asm_data(a, &(uint8_t){table_entry(number, follows_kernel)}, 1);
	copy_code(a, direct_refused, direct_end, 0);

	asm_load(a, X86_RAX, at_slot(SLOT(flags)));
	asm_flags_from_ax(a);
	for (size_t i = 0; i < G_N_ELEMENTS(borrowed); i++)
		asm_unspill(a, borrowed[i]);
	asm_load(a, SCRATCH, at_slot(SLOT(pc)));
	asm_load(a, CURSOR, at_slot(SLOT(cursor)));
	asm_jump(a, syscall_doorbell);
	return entrance;
}

struct point point_after_direct_call(void)
{
	struct point point = point_between_blocks(0);

	point.pc_in = point.cursor_in = IN_SLOT;
	point.flags = POINT_FLAGS_IN_SLOT | POINT_AFTER_CALL;
	for (size_t i = 0; i < G_N_ELEMENTS(borrowed); i++)
		point.spilled |= 1 << borrowed[i];
	return point;
}
