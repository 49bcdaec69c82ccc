/* The part of --allocations that happens while a thread is stopped. */
#include "common/kernel.h"
#include "daemon/worker/observers/allocations.h"
#include "daemon/worker/observers/backtrace.h"
#include "daemon/worker/observers/crash.h"
#include "daemon/worker/observers/modules.h"
#include "daemon/worker/observers/observers.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* 0 until a brk has told. */
static DEFINE_PLAIN_PART(uint64_t, program_break_of, space);

/* Has the client unwind the calls that the thread is already in. */
static void find_frames(const struct notice *n)
{
	struct thread *thread = n->thread;

	if ((thread->creator && thread->tid != thread->process->pid) || thread->tid_before_exec)
		return;

	AUTO_MESSAGE struct frames_answer *answer = backtrace_frames(thread);

	for (size_t i = answer ? answer->frames->len : 0; i--;) {
		const struct unwound_call *call =
			&g_array_index(answer->frames, struct unwound_call, i);
		union hook hook = space_hook_at(thread->space, call->entry);

		calls_push(calls_of(thread), (struct frame){call->return_pc, call->slot});
		if (hook_is_allocator(hook) && call->entry != PC_OF(thread->regs))
			allocations_found_inside(allocator_calls_of(thread), hook);
	}
}

/* What an allocator maps, it hands out as blocks. */
static bool is_programs_own(const struct thread *thread)
{
	return !allocator_calls_of(thread)->open[CALL_STANDARD].depth;
}

static void record_range(struct thread *thread, enum tracerd_kind kind, uint64_t start,
			 uint64_t size)
{
	struct recorder *recorder = recorder_of(thread);
	uint64_t stack = allocations_stack(allocator_calls_of(thread),
					   thread->call.return_pc - SYSCALL_LENGTH);
	uint64_t family = thread->call.number == SYS_brk ? TRACERD_FAMILY_BRK : TRACERD_FAMILY_MMAP;
	bool is_anonymous =
		thread->call.number == SYS_brk ||
		(thread->call.number == SYS_mmap &&
		 (thread->call.arguments[3] & (MAP_ANONYMOUS | MAP_STACK)) == MAP_ANONYMOUS);

	if (kind == TRACERD_ALLOCATE)
		STREAM_EVENT(recorder->stream, kind, start, size, stack, family,
			     is_anonymous ? TRACERD_ALLOCATION_ANONYMOUS : 0);
	else
		STREAM_EVENT(recorder->stream, kind, start, stack, family, size);
}

static void before_call(const struct notice *n)
{
	struct thread *thread = n->thread;
	const uint64_t *a = thread->call.arguments;

	if (is_programs_own(thread) && thread->call.number == SYS_munmap && a[1] &&
	    a[0] % PAGE_BYTES == 0 && a[1] < USER_ADDRESS_END)
		record_range(thread, TRACERD_FREE, a[0], page_up(a[1]));
}

static void after_brk(struct thread *thread, uint64_t end)
{
	struct space *space = thread->space;
	uint64_t old_end = *program_break_of(space) ?: space->maps.heap_end;

	*program_break_of(space) = end;
	/* A call that fails, or only asks, returns the break as it was. */
	if (!is_programs_own(thread) || end != thread->call.arguments[0] || !old_end)
		return;
	if (end > old_end)
		record_range(thread, TRACERD_ALLOCATE, old_end, end - old_end);
	else if (end < old_end)
		record_range(thread, TRACERD_FREE, end, old_end - end);
}

static void after_call(const struct notice *n)
{
	struct thread *thread = n->thread;
	const uint64_t *a = thread->call.arguments;
	uint64_t number = thread->call.number, result = n->result;

	if (number == SYS_brk)
		after_brk(thread, result);
	if (!is_programs_own(thread) || syscall_failed(result))
		return;
	if (number == SYS_mremap && a[1] && !(a[3] & MREMAP_DONTUNMAP))
		record_range(thread, TRACERD_FREE, a[0], page_up(a[1]));
	if (number == SYS_mmap || number == SYS_mremap)
		record_range(thread, TRACERD_ALLOCATE, result, a[number == SYS_mmap ? 1 : 2]);
}

/*
 * The client tells of a crash, and of the bad frees before it, only as it reads the trace. This
 * lets it read up to now, and waits.
 */
static void await_telling(const struct notice *n)
{
	const struct job *job = n->tracer->job;

	if (!*has_crashed(n->thread->process) || n->tracer->ending)
		return;
	writer_watermark(job->writer, ticks_now());
	writer_await_sink(job->writer);
	if (!writer_is_full(job->writer) && !writer_failed(job->writer))
		message_free(link_ask(job->link, crash_told_schema(), NULL, crash_told_schema()));
}

static bool is_wanted(const struct request *request)
{
	return request->allocations;
}

const struct observer allocations_observer = {
	.is_wanted = is_wanted,
	.syscalls = EFFECT_MAPPINGS,
	.on[ON_ADOPT] = find_frames,
	.on[ON_CALL] = before_call,
	.on[ON_RETURN] = after_call,
	.on[ON_CORE_DUMP] = await_telling,
};
