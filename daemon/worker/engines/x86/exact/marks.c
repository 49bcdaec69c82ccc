#include "daemon/worker/engines/x86/exact/marks.h"

#include "common/x86/state.h"
#include "daemon/worker/observers/modules.h"
#include "daemon/worker/observers/offload_details.h"

struct listeners listeners_of(const struct thread *thread)
{
	return (struct listeners){recorder_of(thread), windows_of(thread),
				  allocator_calls_of(thread), library_calls_of(thread),
				  kernel_accesses_of(thread)};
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
	if (to->allocator->stack->depth < to->library->deepest)
		library_leave(to->library, exit);
	if (to->windows->is_in_function != (to->allocator->stack->function_depth > 0))
		windows_set_in_function(to->windows, !to->windows->is_in_function);
}

static void enter_hook(const struct listeners *to, const struct hook_entry *entry)
{
	if (entry->hook.kind != HOOK_OFFLOAD)
		allocations_enter(to->allocator, entry);
	else if (to->allocator->allocations)
		library_enter_offload(to->library, entry);
}

bool marks_apply(const struct listeners *to, uint64_t mark, const uint64_t fields[MARK_FIELDS])
{
	struct calls *calls = to->allocator->stack;
	struct whole_syscall call;
	struct hook_entry entry;
	struct string_entry string;

	switch (mark) {
	case MARK_RSEQ_ENTER:
		RECORD_EVENT(to->recorder, TRACERD_RSEQ_ENTER, fields[0], fields[1], fields[2]);
		return true;
	case MARK_RSEQ_ABORT:
		RECORD_EVENT(to->recorder, TRACERD_RSEQ_ABORT, fields[0], fields[1]);
		return true;
	case MARK_SYSCALL:
		syscall_record_whole(to->recorder, memcpy(&call, fields, sizeof(call)));
		kernel_accesses_record(to->kernel, &call);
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
	case MARK_HOOK:
		enter_hook(to, memcpy(&entry, fields, sizeof(entry)));
		return true;
	case MARK_STRING:
		library_enter_string(to->library, memcpy(&string, fields, sizeof(string)));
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

/* The first word stands for no argument. */
static void get_arguments(struct thread *thread, uint64_t arguments[1 + HOOK_ARGUMENTS])
{
	arguments[0] = 0;
	for (unsigned number = 1; number <= HOOK_ARGUMENTS; number++)
		arguments[number] = *x86_gpr_in(&thread->regs, argument_register(number));
}

void marks_read_details(struct thread *thread)
{
	union hook hook = space_hook_at(thread->space, thread->regs.rip);
	char **details = &library_calls_of(thread)->offload_details;
	uint64_t arguments[1 + HOOK_ARGUMENTS];

	if (!hook_needs_details(hook))
		return;
	get_arguments(thread, arguments);
	g_free(*details);
	*details = offload_details(thread->space, hook, arguments, thread->regs.rsp);
}

static void enter_stopped(struct thread *thread, union hook hook, uint64_t return_pc)
{
	const struct listeners to = listeners_of(thread);
	struct hook_entry entry = {hook, thread->regs.rip, thread->regs.rsp, return_pc,
				   .ticks = ticks_now()};
	uint64_t arguments[1 + HOOK_ARGUMENTS];

	get_arguments(thread, arguments);
	for (enum hook_role role = 0; role < HOOK_ROLES; role++)
		if (hook_register(hook, role) != X86_NO_GPR)
			entry.arguments[role] = arguments[hook.arguments[role]];
	if (hook.kind == HOOK_STRING) {
		library_enter_string(to.library,
				     &(struct string_entry){
					     hook,
					     entry.pc,
					     entry.sp,
					     arguments[1],
					     arguments[2],
					     entry.arguments[HOOK_COUNT],
					     {string_measure(thread->space, hook, 0, arguments),
					      string_measure(thread->space, hook, 1, arguments)}});
		return;
	}
	if (hook.kind == HOOK_DUPLICATOR)
		entry.arguments[HOOK_SIZE] = string_measure(thread->space, hook, 0, arguments);
	marks_read_details(thread);
	enter_hook(&to, &entry);
}

void marks_enter_function(struct thread *thread)
{
	uint64_t pc = thread->regs.rip, sp = thread->regs.rsp;
	union hook hook = space_hook_at(thread->space, pc);
	bool is_function = space_is_function_entry(thread->space, pc);

	if (!hook.kind && !is_function)
		return;

	const struct listeners to = listeners_of(thread);
	uint64_t return_pc = space_word(thread->space, sp);

	if (hook.kind)
		enter_stopped(thread, hook, return_pc);
	if (is_function)
		marks_apply(&to, MARK_FUNCTION, (const uint64_t[MARK_FIELDS]){return_pc, sp});
}
