#include "daemon/target/allocation_stops.h"

#include "common/cleanup.h"
#include "common/x86/state.h"
#include "daemon/target/backtrace.h"

#include <sys/mman.h>
#include <sys/syscall.h>

void allocations_start_thread(struct thread *thread)
{
	struct recorder *recorder = &thread->recorder;
	bool is_new_thread = thread->creator && thread->tid != thread->process->pid;

	recorder->allocator.allocations = thread->tracer->allocations;
	recorder->allocator.space = thread->space;
	if (!thread->tracer->allocations || is_new_thread || thread->tid_before_exec)
		return;

	AUTO_MESSAGE struct frames_answer *answer =
		backtrace_ask(thread, frames_question_schema(), NULL, frames_answer_schema());

	for (size_t i = answer ? answer->frames->len : 0; i--;) {
		const struct open_call *call = &g_array_index(answer->frames, struct open_call, i);
		union hook hook = space_hook_at(thread->space, call->entry);

		calls_push(&recorder->calls, (struct frame){call->return_pc, call->slot});
		if (hook.exists && call->entry != thread->regs.rip)
			allocations_found_inside(recorder, hook);
	}
}

void allocations_mark_entry(struct thread *thread)
{
	struct hook_entry entry = {.hook = space_hook_at(thread->space, thread->regs.rip),
				   .pc = thread->regs.rip,
				   .sp = thread->regs.rsp};

	if (!entry.hook.exists)
		return;
	space_read(thread->space, entry.sp, &entry.return_pc, sizeof(entry.return_pc));
	for (enum hook_role role = 0; role < HOOK_ROLES; role++)
		if (hook_register(entry.hook, role) != X86_NO_GPR)
			entry.arguments[role] =
				*x86_gpr_in(&thread->regs, hook_register(entry.hook, role));
	entry.ticks = ticks_now();
	allocations_enter(&thread->recorder, &entry);
}

/* What an allocator maps, it hands out as blocks. */
static bool is_programs_own(const struct thread *thread)
{
	const struct allocator_calls *calls = &thread->recorder.allocator;

	return thread->started && calls->allocations && !thread->call.i386 &&
	       !calls->open[CALL_STANDARD].depth;
}

static void record_range(struct thread *thread, enum tracerd_kind kind, uint64_t start,
			 uint64_t size)
{
	struct recorder *recorder = &thread->recorder;
	uint64_t stack = allocations_stack(recorder, thread->call.return_pc - SYSCALL_LENGTH);
	uint64_t family = thread->call.number == SYS_brk ? TRACERD_FAMILY_BRK : TRACERD_FAMILY_MMAP;

	if (kind == TRACERD_ALLOCATE)
		STREAM_EVENT(recorder->stream, kind, start, size, stack, family);
	else
		STREAM_EVENT(recorder->stream, kind, start, stack, family, size);
}

void allocations_before_call(struct thread *thread)
{
	const uint64_t *a = thread->call.arguments;

	if (is_programs_own(thread) && thread->call.number == SYS_munmap && a[1] &&
	    a[0] % PAGE_BYTES == 0 && a[1] < USER_ADDRESS_END)
		record_range(thread, TRACERD_FREE, a[0], page_up(a[1]));
}

static void after_brk(struct thread *thread, uint64_t end)
{
	struct space *space = thread->space;
	uint64_t old_end = space->program_break ?: space->maps.heap_end;

	space->program_break = end;
	/* A call that fails, or only asks, returns the break as it was. */
	if (!is_programs_own(thread) || end != thread->call.arguments[0] || !old_end)
		return;
	if (end > old_end)
		record_range(thread, TRACERD_ALLOCATE, old_end, end - old_end);
	else if (end < old_end)
		record_range(thread, TRACERD_FREE, end, old_end - end);
}

void allocations_after_call(struct thread *thread)
{
	const uint64_t *a = thread->call.arguments;
	uint64_t number = thread->call.number, result = thread->regs.rax;

	if (number == SYS_brk && !thread->call.i386)
		after_brk(thread, result);
	if (!is_programs_own(thread) || syscall_failed(result))
		return;
	if (number == SYS_mremap && a[1] && !(a[3] & MREMAP_DONTUNMAP))
		record_range(thread, TRACERD_FREE, a[0], page_up(a[1]));
	if (number == SYS_mmap || number == SYS_mremap)
		record_range(thread, TRACERD_ALLOCATE, result, a[number == SYS_mmap ? 1 : 2]);
}
