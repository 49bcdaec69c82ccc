#include "daemon/worker/ptrace/calls/transfers.h"

#include "daemon/worker/ptrace/calls/blocked.h"
#include "daemon/worker/ptrace/calls/descriptors.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/remainder.h"
#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/calls/shared_signals.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <string.h>
#include <sys/syscall.h>

/* A mapping of our own: a coroutine's stack has no room to spare. */
struct transfer_memory {
	struct transfer_frame frame;
	struct remainder_data data;
};

struct stub_use {
	unsigned threads;
	uint8_t replaced[STUB_MAX_BYTES];
};

static DEFINE_PLAIN_PART(struct stub_use, stub_use_of, space);
/* The address of its struct transfer_memory, or 0. */
static DEFINE_PLAIN_PART(uint64_t, memory_of, thread);

bool transfer_is_under_way(const struct thread *thread)
{
	return *memory_of(thread);
}

static bool has_queued_signal(const struct thread *thread, uint32_t queue)
{
	struct __ptrace_peeksiginfo_args first = {.flags = queue, .nr = 1};

	return ptrace(PTRACE_PEEKSIGINFO, thread->tid, &first, &(siginfo_t){0}) == 1;
}

/* *has_handler says that one of them would have ended the call without any tracer. */
static bool has_signal_due(const struct thread *thread, bool *has_handler)
{
	struct task_status status;

	if ((!has_queued_signal(thread, 0) &&
	     !has_queued_signal(thread, PTRACE_PEEKSIGINFO_SHARED)) ||
	    !procfs_read_status(thread, &status))
		return false;
	*has_handler = status.own_pending & ~status.blocked & status.caught;
	return status.pending & ~status.blocked & ~signal_bit(SIGPIPE);
}

/* Short reads are everyday. The endless devices look for a signal only between pages. */
static bool is_plain_read(const struct thread *thread)
{
	const struct syscall_traits *traits = syscall_traits(thread->call.number);

	return !traits->sends && traits->cargo <= CARGO_MESSAGE &&
	       RESULT_OF(thread->regs) % PAGE_BYTES &&
	       !(traits->flags_argument &&
		 thread->call.arguments[traits->flags_argument] & MSG_WAITALL);
}

static bool may_have_lost_signal(const struct thread *thread)
{
	return thread->process->threads > 1 &&
	       (!is_plain_read(thread) ||
		(thread->process->signals && signal_was_taken_by_sibling(thread)));
}

static bool has_timed_out(const struct call *call)
{
	return call->timeout_us && call->started_us + call->timeout_us <= g_get_monotonic_time();
}

/* Some sockets wait their whole timeout again after each step, and we see only some steps. */
static void note_progress(struct call *call, uint64_t done, bool waits_anew)
{
	int64_t now = g_get_monotonic_time();

	if (waits_anew && done > call->done &&
	    (call->done || call->started_us + call->timeout_us < now))
		call->started_us = now;
	call->done = done;
}

bool transfer_was_cut_short(struct thread *thread)
{
	struct call *call = &thread->call;
	struct remainder rest;

	if (!remainder_is_possible(thread))
		return false;

	bool has_handler = false;
	bool was_woken = has_signal_due(thread, &has_handler) || thread->interrupted ||
			 thread->stop != STOP_SYSCALL_EXIT;

	if (has_handler || (!was_woken && !may_have_lost_signal(thread)) ||
	    !remainder_find(thread, 0, &rest))
		return false;
	blocked_note_deadline(thread);
	if (!was_woken && (has_timed_out(call) || !signal_was_taken_by_sibling(thread)))
		return false;
	if (rest.is_unsure)
		return true;
	/* It has stored the kernel's restart code as the socket's error, for the next call. */
	if (call->number == SYS_recvmmsg)
		descriptor_take_error(thread, (int)call->arguments[0]);
	call->timeout_us = call->timeout_us ?: rest.gap_us;
	note_progress(call, RESULT_OF(thread->regs), rest.waits_anew);
	if (rest.is_whole_call) {
		RESULT_OF(thread->regs) = -ERESTARTNOHAND;
		call->eintr_hidden = true;
	}
	return !rest.is_whole_call;
}

static bool set_up(struct thread *thread)
{
	struct space *space = thread->space;
	uint64_t stub = stub_address(space, STUB_TRANSFER);
	struct injection injection;

	if (inject_obstacle(thread) || !inject_begin(&injection, thread, "", NULL))
		return false;
	*memory_of(thread) = inject_map(&injection, sizeof(struct transfer_memory));
	inject_end(&injection);
	if (*memory_of(thread) && stub_use_of(space)->threads++ == 0) {
		space_read(space, stub, stub_use_of(space)->replaced, stub_size(STUB_TRANSFER));
		space_write(space, stub, stub_code(STUB_TRANSFER), stub_size(STUB_TRANSFER));
	}
	return *memory_of(thread);
}

void transfer_finish(struct thread *thread)
{
	struct space *space = thread->space;
	uint64_t start = *memory_of(thread), size = page_up(sizeof(struct transfer_memory));
	struct injection injection;

	if (!start)
		return;
	*memory_of(thread) = 0;
	maps_remove(thread, start, start + size);
	if (inject_begin(&injection, thread, "", NULL)) {
		INJECT(&injection, SYS_munmap, start, size);
		inject_end(&injection);
	}
	if (--stub_use_of(space)->threads == 0)
		space_write(space, stub_address(space, STUB_TRANSFER), stub_use_of(space)->replaced,
			    stub_size(STUB_TRANSFER));
}

bool transfer_continue(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	enum readiness readiness = remainder_readiness(thread);
	struct remainder rest;

	if (readiness == SOCKET_HAS_FAILED || (!*memory_of(thread) && !set_up(thread)))
		return false;

	uint64_t at = *memory_of(thread), data = at + offsetof(struct transfer_memory, data);

	if (!remainder_find(thread, data, &rest) || rest.is_unsure)
		return false;
	if (readiness == SOCKET_WOULD_WAIT)
		remainder_make_wait(thread, data, &rest);
	if (seccomp_judge(thread->process, rest.number, rest.arguments) != SECCOMP_ALLOWS)
		return false;

	struct transfer_frame frame = {
		.saved_register = FRAME_OF(*regs),
		.pc = PC_OF(*regs),
		.tally = rest.tally ?: at + offsetof(struct transfer_frame, result),
		.result = RESULT_OF(*regs),
		.number = thread->call.number,
	};

	memcpy(frame.arguments, thread->call.arguments, sizeof(frame.arguments));
	if (space_write(thread->space, at, &frame, sizeof(frame)) != sizeof(frame) ||
	    space_write(thread->space, data, &rest.data, rest.data_size) != rest.data_size)
		return false;
	syscall_prepare(regs, stub_address(thread->space, STUB_TRANSFER), rest.number,
			rest.arguments);
	FRAME_OF(*regs) = at;
	return true;
}

bool transfer_collect(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct transfer_frame frame;
	uint32_t tally;

	if (!stub_contains(thread->space, PC_OF(*regs), STUB_TRANSFER))
		return false;

	uint64_t into = PC_OF(*regs) - stub_address(thread->space, STUB_TRANSFER);
	uint32_t more = into ? MAX((int64_t)RESULT_OF(*regs), 0) : 0;

	if (into > SYSCALL_LENGTH || (into && !registers_are_in_call(regs)) ||
	    space_read(thread->space, FRAME_OF(*regs), &frame, sizeof(frame)) != sizeof(frame))
		return false;
	/* The frame stays as it is, or a thread that outlived us here would count twice. */
	if (frame.tally == FRAME_OF(*regs) + offsetof(struct transfer_frame, result)) {
		frame.result += more;
	} else if (more && space_read(thread->space, frame.tally, &tally, sizeof(tally))) {
		tally += more;
		space_write(thread->space, frame.tally, &tally, sizeof(tally));
		/* There may be further messages, or this was the wait before the rest. */
		thread->interrupted = true;
	}
	stub_leave_transfer(thread, &frame);
	return true;
}
