/* What an engine reports between runs, in order with them. Each has at most MARK_FIELDS fields. */
#pragma once

#include "daemon/target/recorder.h"

#define MARK_FIELDS (sizeof(struct hook_entry) / sizeof(uint64_t))

enum mark {
	MARK_RSEQ_ENTER, /* as the events of these names */
	MARK_RSEQ_ABORT,
	/* The rest come only if tracer.follows_calls. A branch's mark comes after its run. */
	MARK_CALL,     /* return pc, and the stack pointer before the call */
	MARK_RETURN,   /* target, the stack pointer before the return, and rax */
	MARK_JUMP,     /* target of an indirect jump, and the stack pointer */
	MARK_FUNCTION, /* at the entry of --function: return pc, and the stack pointer */
	/* These come only with tracer.allocations. */
	MARK_ALLOCATOR,	     /* at the entry of a hook: a struct hook_entry */
	MARK_TIMED_RETURN,   /* as MARK_RETURN, with the time in place of the target */
	MARK_STORING_RETURN, /* and with what HOOK_OUT points to in place of rax */
};

/* Which mark follows this kind of branch, if any. */
bool marks_branch(enum tracerd_branch branch, enum mark *mark);

/* The fields may be a hostile target's, and changing. Returns false if there is no such mark. */
bool marks_apply(struct recorder *recorder, uint64_t mark, const uint64_t fields[MARK_FIELDS]);

#define APPLY_MARK(recorder, mark, ...) \
	marks_apply(recorder, mark, (const uint64_t[MARK_FIELDS]){__VA_ARGS__})
