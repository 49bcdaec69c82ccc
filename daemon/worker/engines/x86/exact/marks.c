#include "daemon/worker/engines/x86/exact/marks.h"

#include "common/x86/state.h"
#include "daemon/worker/observers/modules.h"

struct listeners listeners_of(const struct thread *thread)
{
	return (struct listeners){recorder_of(thread), windows_of(thread),
				  allocator_calls_of(thread)};
}

static uint64_t return_pc_at(const struct calls *calls, uint64_t sp)
{
	const struct frame *top = calls_top_at(calls, sp);

	return top ? top->return_pc : 0;
}

/* exit is NULL if they were left otherwise than by a return. */
static inline void leave_frames(const struct listeners *to, const struct hook_return *exit)
{
	if (to->allocator->stack->depth < to->allocator->deepest)
		allocations_leave(to->allocator, exit);
	if (to->windows->is_in_function != (to->allocator->stack->function_depth > 0))
		windows_set_in_function(to->windows, !to->windows->is_in_function);
}

bool marks_apply(const struct listeners *to, uint64_t mark, const uint64_t fields[MARK_FIELDS])
{
	struct calls *calls = to->allocator->stack;
	struct whole_syscall call;
	struct hook_entry entry;

	switch (mark) {
	case MARK_RSEQ_ENTER:
		RECORD_EVENT(to->recorder, TRACERD_RSEQ_ENTER, fields[0], fields[1], fields[2]);
		return true;
	case MARK_RSEQ_ABORT:
		RECORD_EVENT(to->recorder, TRACERD_RSEQ_ABORT, fields[0], fields[1]);
		return true;
	case MARK_SYSCALL:
		syscall_record_whole(to->recorder, memcpy(&call, fields, sizeof(call)));
		return true;
	case MARK_CALL:
		calls_overwrite(calls, fields[1] - sizeof(uint64_t));
		leave_frames(to, NULL);
		calls_push(calls, (struct frame){fields[0], fields[1] - sizeof(uint64_t)});
		return true;
	case MARK_RETURN:
		calls_return(calls, fields[0], fields[1] + sizeof(uint64_t));
		break;
	case MARK_TIMED_RETURN:
	case MARK_STORING_RETURN:
		allocations_time(to->allocator, fields[0]);
		calls_return(calls, return_pc_at(calls, fields[1]), fields[1] + sizeof(uint64_t));
		break;
	case MARK_ALLOCATOR:
		allocations_enter(to->allocator, memcpy(&entry, fields, sizeof(entry)));
		return true;
	case MARK_JUMP:
		calls_jump(calls, fields[0], fields[1]);
		leave_frames(to, NULL);
		return true;
	case MARK_FUNCTION:
		calls_enter(calls, (struct frame){fields[0], fields[1]});
		calls->function_depth = calls->function_depth ?: calls->depth;
		windows_set_in_function(to->windows, true);
		return true;
	default:
		return false;
	}
	leave_frames(to, &(struct hook_return){fields[1], fields[2], mark == MARK_STORING_RETURN});
	return true;
}

void marks_enter_function(struct thread *thread)
{
	uint64_t pc = thread->regs.rip, sp = thread->regs.rsp;
	struct hook_entry entry = {.hook = space_hook_at(thread->space, pc), .pc = pc, .sp = sp};
	bool is_function = space_is_function_entry(thread->space, pc);

	if (!entry.hook.exists && !is_function)
		return;

	const struct listeners to = listeners_of(thread);

	entry.return_pc = space_word(thread->space, sp);
	entry.ticks = ticks_now();
	for (enum hook_role role = 0; role < HOOK_ROLES; role++)
		if (hook_register(entry.hook, role) != X86_NO_GPR)
			entry.arguments[role] =
				*x86_gpr_in(&thread->regs, hook_register(entry.hook, role));
	if (entry.hook.exists)
		allocations_enter(to.allocator, &entry);
	if (is_function)
		marks_apply(&to, MARK_FUNCTION, (const uint64_t[MARK_FIELDS]){entry.return_pc, sp});
}
