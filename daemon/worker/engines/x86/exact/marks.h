/* What an engine reports between runs, in order with them. Each has at most MARK_FIELDS fields. */
#pragma once

#include "common/x86/instruction.h"
#include "daemon/worker/observers/kernel_accesses.h"
#include "daemon/worker/observers/library_calls.h"
#include "daemon/worker/observers/windows.h"
#include "daemon/worker/record/syscalls.h"

#define HOOK_FIELDS (sizeof(struct hook_entry) / sizeof(uint64_t))
#define MARK_FIELDS MAX(HOOK_FIELDS, sizeof(struct whole_syscall) / sizeof(uint64_t))

enum mark {
	MARK_RSEQ_ENTER, /* as the events of these names */
	MARK_RSEQ_ABORT,
	MARK_SYSCALL, /* a struct whole_syscall */
	MARK_LOOP,    /* only in a translator's ring, which expands it */
	/* The rest come only if request_follows_calls(). A branch's mark comes after its run. */
	MARK_CALL,     /* return pc, and the stack pointer before the call */
	MARK_RETURN,   /* target, the stack pointer before the return, and rax */
	MARK_JUMP,     /* target of an indirect jump, and the stack pointer */
	MARK_FUNCTION, /* at the entry of --function: return pc, and the stack pointer */
	/* These come only with --allocations; the first also after a census. */
	MARK_HOOK,	     /* at the entry of a hook: a struct hook_entry */
	MARK_STRING,	     /* or, for a HOOK_STRING, a struct string_entry */
	MARK_TIMED_RETURN,   /* as MARK_RETURN, with the time in place of the target */
	MARK_STORING_RETURN, /* and with what HOOK_OUT points to in place of rax */
};

/* All that hears of one thread's runs and marks, for a thread of ours that cannot look it up. */
struct listeners {
	struct recorder *recorder;
	struct thread_windows *windows;
	struct allocator_calls *allocator;
	struct library_calls *library;
	struct kernel_accesses *kernel;
};

struct listeners listeners_of(const struct thread *thread);

/* Which mark follows this kind of branch, if any. */
static inline bool marks_branch(enum tracerd_branch branch, enum mark *mark)
{
	bool is_call = x86_is_call(branch);

	*mark = is_call ? MARK_CALL : branch == TRACERD_BRANCH_RETURN ? MARK_RETURN : MARK_JUMP;
	return is_call || branch == TRACERD_BRANCH_RETURN || branch == TRACERD_BRANCH_INDIRECT_JUMP;
}

/* The fields may be a hostile target's, and changing. Returns false if there is no such mark. */
bool marks_apply(const struct listeners *to, uint64_t mark, const uint64_t fields[MARK_FIELDS]);

/* Reports the entry of --function or of a hook, if the stopped thread stands there. */
void marks_enter_function(struct thread *thread);
/* Only reads the details of a hook that needs some, for a mark that is about to come. */
void marks_read_details(struct thread *thread);

/* The register of the argument with this number, from 1; or X86_NO_GPR. */
static inline enum x86_gpr argument_register(unsigned number)
{
	static const uint8_t registers[1 + HOOK_ARGUMENTS] = {
		X86_NO_GPR, X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9,
	};

	return number <= HOOK_ARGUMENTS ? registers[number] : X86_NO_GPR;
}

static inline enum x86_gpr hook_register(union hook hook, enum hook_role role)
{
	return argument_register(hook.arguments[role]);
}
