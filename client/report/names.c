#include "client/report/names.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <seccomp.h>

const char *kind_name(unsigned kind)
{
	static const char *const names[] = {
		[TRACERD_INSTR] = "instr",
		[TRACERD_READ] = "read",
		[TRACERD_WRITE] = "write",
		[TRACERD_PREFETCH] = "prefetch",
		[TRACERD_FLUSH] = "flush",
		[TRACERD_THREAD_START] = "thread_start",
		[TRACERD_THREAD_END] = "thread_end",
		[TRACERD_FORK] = "fork",
		[TRACERD_EXEC] = "exec",
		[TRACERD_MAP] = "map",
		[TRACERD_UNMAP] = "unmap",
		[TRACERD_SYSCALL] = "syscall",
		[TRACERD_SYSCALL_RETURN] = "syscall_return",
		[TRACERD_SIGNAL] = "signal",
		[TRACERD_SIGNAL_RETURN] = "signal_return",
		[TRACERD_WINDOW_START] = "window_start",
		[TRACERD_WINDOW_END] = "window_end",
		[TRACERD_LOSS] = "loss",
		[TRACERD_RSEQ_ENTER] = "rseq_enter",
		[TRACERD_RSEQ_ABORT] = "rseq_abort",
		[TRACERD_SAMPLE] = "sample",
		[TRACERD_WATCH_HIT] = "watch_hit",
		[TRACERD_ALLOCATE] = "allocate",
		[TRACERD_FREE] = "free",
		[TRACERD_ALLOCATOR_ENTER] = "allocator_enter",
		[TRACERD_ALLOCATOR_LEAVE] = "allocator_leave",
		[TRACERD_CRASH] = "crash",
		[TRACERD_AFFINITY] = "affinity",
		[TRACERD_MEMORY_POLICY] = "memory_policy",
		[TRACERD_PLACEMENT] = "placement",
		[TRACERD_USABLE_SIZE] = "usable_size",
	};

	return kind < G_N_ELEMENTS(names) ? names[kind] : NULL;
}

const char *mnemonic_of(const struct tracerd_instruction *instruction)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, instruction->bytes,
						      instruction->length, &decoded)))
		return "unknown";
	return ZydisMnemonicGetString(decoded.mnemonic);
}

char *syscall_name(uint64_t number, enum tracerd_syscall_abi abi)
{
	uint32_t architecture = abi == TRACERD_ABI_I386 ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64;
	/* libseccomp gives negative numbers to calls that an architecture lacks. */
	char *name = (int)number >= 0 ? seccomp_syscall_resolve_num_arch(architecture, (int)number)
				      : NULL;

	return name ? name : g_strdup_printf("syscall_%d", (int)number);
}
