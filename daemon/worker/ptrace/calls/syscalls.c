#include "daemon/worker/ptrace/calls/syscalls.h"

#include "daemon/worker/ptrace/calls/blocked.h"
#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/descriptors.h"
#include "daemon/worker/ptrace/calls/effects.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/last_look.h"
#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/calls/sleep.h"
#include "daemon/worker/ptrace/calls/time_left.h"
#include "daemon/worker/ptrace/calls/transfers.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/rseq.h"

#include <string.h>
#include <sys/syscall.h>

/* A timeout that is no later than this is as punctual as a scheduler makes it. */
#define SLACK_US 10000

static void begin_call(struct thread *thread)
{
	struct call *call = &thread->call;
	uint8_t bytes[SYSCALL_LENGTH] = {0};

	space_read(thread->space, PC_OF(thread->regs) - SYSCALL_LENGTH, bytes, sizeof(bytes));
	*call = (struct call){
		.number = CALL_OF(thread->regs),
		.return_pc = PC_OF(thread->regs),
		.is_compat = memcmp(bytes, syscall_instruction(true), sizeof(bytes)) == 0,
		.inside = call->inside,
		.started_us = g_get_monotonic_time(),
	};
	syscall_get_arguments(&thread->regs, call->is_compat, call->arguments);
}

static bool is_in_the_way(const struct thread *thread)
{
	const struct driver *driver = thread->space->driver;

	return thread->adopted && driver->is_in_the_way && driver->is_in_the_way(thread);
}

static void make_way(struct thread *thread)
{
	thread->space->makes_way_for = thread->tid;
	space_reopen(thread->space);
}

void syscalls_begin(struct thread *thread)
{
	const struct driver *driver = thread->space->driver;
	const char *obstacle =
		thread->adopted && driver->syscall_entry ? driver->syscall_entry(thread) : NULL;

	if (obstacle) {
		inject_put_off_syscall(thread);
		thread_give_up(thread, obstacle);
	} else if (is_in_the_way(thread)) {
		inject_put_off_syscall(thread);
		make_way(thread);
	} else if (!thread->process->unwanted && !last_look_before_call(thread)) {
		NOTIFY(thread, ON_CALL);
		effects_before_call(thread);
		seccomp_before_call(thread);
		trap_before_call(thread);
	}
}

void syscalls_enter(struct thread *thread)
{
	struct call *call = &thread->call;

	if (call->restarting) {
		call->restarting = call->eintr_hidden = call->cut_short = false;
		/* Each time it is woken, this one leaves an error that asking takes away. */
		call->was_asked &= call->number != SYS_recvmmsg;
		time_left_rearm(thread);
		return;
	}
	begin_call(thread);
	time_left_note(thread, call->is_compat ? NO_CALL : call->number, call->arguments);
	if (thread->tracer->ending || !debuggers_before_call(thread))
		syscalls_begin(thread);
}

static void end_call(struct thread *thread, uint64_t result)
{
	struct call *call = &thread->call;

	thread_interrupt_at(thread, 0);
	NOTIFY(thread, ON_RETURN, .result = result);
	call->restarting = call->eintr_hidden = call->cut_short = call->was_asked = false;
	call->timeout_us = 0;
	time_left_forget(thread);
}

static void complete_call(struct thread *thread)
{
	const struct driver *driver = thread->space->driver;

	end_call(thread, RESULT_OF(thread->regs));
	debuggers_after_call(thread);
	if (!thread->process->unwanted) {
		effects_after_call(thread);
		trap_after_call(thread);
		seccomp_after_call(thread);
		if (thread->adopted && driver->syscall_exit)
			driver->syscall_exit(thread);
	}
	/* Or the next stop would take it for a call that we have not seen end. */
	if (!thread_stops_at_syscalls(thread))
		CALL_OF(thread->regs) = NO_CALL;
}

/* Decides whether the call that has just returned is really over. */
static void judge_result(struct thread *thread)
{
	struct call *call = &thread->call;

	if (thread->interrupted || thread->stop != STOP_SYSCALL_EXIT)
		call->bare_eintrs = 0;
	blocked_hide_eintr(thread);
	call->cut_short = transfer_was_cut_short(thread);
	call->restarting = call->cut_short || blocked_will_restart(&thread->regs);
	call->interrupted_result = RESULT_OF(thread->regs);
	if (call->restarting)
		blocked_note_deadline(thread);
}

void syscalls_exit(struct thread *thread)
{
	struct call *call = &thread->call;
	bool retries = is_in_the_way(thread);

	if (retries) {
		RESULT_OF(thread->regs) = -ERESTARTNOINTR;
		make_way(thread);
	}
	transfer_collect(thread);
	judge_result(thread);
	thread->interrupted = false;
	thread->signals_before = thread->process->signals;
	if (!call->restarting)
		complete_call(thread);
	/* The kernel looks for restart codes only if it believes that a signal is pending. */
	if (retries || call->eintr_hidden || call->cut_short || transfer_is_under_way(thread))
		thread_detour(thread, 0);
}

void syscalls_adopt(struct thread *thread)
{
	begin_call(thread);
	thread->call.is_adopted = true;
	NOTIFY(thread, ON_CALL);
}

static void judge_adopted_call(struct thread *thread)
{
	thread->call.is_adopted = false;
	judge_result(thread);
	if (!thread->call.restarting)
		complete_call(thread);
}

static void judge_unseen_call(struct thread *thread)
{
	bool was_unbroken = sleep_was_unbroken(thread);

	begin_call(thread);
	if (!was_unbroken)
		time_left_forget(thread);
	judge_result(thread);
	if (thread->space->driver->takes_rests && space_takes_threads(thread->space) &&
	    syscall_traits(thread->call.number)->effects & (EFFECT_MAPPINGS | EFFECT_FILE_WRITE))
		thread->space->has_stale_maps = true;
	if (was_unbroken && (thread->call.timeout_us || descriptor_opaque_in_call(thread) >= 0))
		thread->call.started_us = sleep_began_call_us(thread, thread->call.timeout_us)
						  ?: thread->call.started_us;
}

/* Until this stop, at which the thread can be asked, we could only suspect a short transfer. */
static void judge_opaque_call(struct thread *thread)
{
	int fd = descriptor_opaque_in_call(thread);

	if (fd < 0)
		return;
	descriptor_ask_thread(thread, fd);
	blocked_note_deadline(thread);
	thread->call.cut_short = thread->call.cut_short && transfer_was_cut_short(thread);
}

/* A thread may be held at an event stop for a while, and the worker may be killed meanwhile. */
static void mend_transfer(struct thread *thread)
{
	struct call *call = &thread->call;

	if (call->cut_short)
		blocked_keep_deadline(thread);
	/* Job control ends a transfer without any tracer. */
	if (!call->cut_short || thread->job_stopped || thread->process->leaving ||
	    !transfer_continue(thread))
		transfer_finish(thread);
	call->cut_short = false;
}

void syscalls_mend(struct thread *thread)
{
	struct call *call = &thread->call;

	if (thread->process->forbidden || (thread->process->unwanted && thread->space->memory < 0 &&
					   !debuggers_watch(thread->process)))
		return;
	if (thread->stop == STOP_SIGNAL) {
		call->bare_eintrs = 0;
		time_left_hide(thread, false);
	}
	if (!thread->seen) {
		space_look_into(thread);
		stub_recover(thread);
		rseq_meet(thread);
	}

	bool collected = transfer_collect(thread);
	bool exit_was_seen = thread_stops_at_syscalls(thread);

	if (call->is_adopted) {
		judge_adopted_call(thread);
	} else if (collected && call->restarting) {
		call->cut_short = true;
	} else if (collected ||
		   (!exit_was_seen && !call->restarting && registers_are_in_call(&thread->regs))) {
		judge_unseen_call(thread);
	}
	if (thread->stop == STOP_EVENT)
		judge_opaque_call(thread);
	if (thread->stop == STOP_EVENT)
		mend_transfer(thread);
	/* A peek that was to begin again gives a handler what it had found. */
	if (call->eintr_hidden && call->done)
		RESULT_OF(thread->regs) =
			thread->stop == STOP_SIGNAL ? call->done : (uint64_t)-ERESTARTNOHAND;
	thread_store_registers(thread);
}

void syscalls_note_handler(struct thread *thread)
{
	if (thread->call.restarting)
		end_call(thread, thread->call.eintr_hidden ? thread->call.done ?: (uint64_t)-EINTR
							   : thread->call.interrupted_result);
}

bool syscalls_continue(struct thread *thread)
{
	struct call *call = &thread->call;

	if (!call->restarting)
		return false;
	blocked_keep_deadline(thread);
	time_left_hide(thread, true);
	time_left_catch_up(thread);
	if (blocked_will_restart(&thread->regs) || PC_OF(thread->regs) != call->return_pc)
		return true;
	complete_call(thread);
	return false;
}

bool syscalls_need_worker(const struct thread *thread)
{
	const struct call *call = &thread->call;

	return transfer_is_under_way(thread) || call->cut_short ||
	       (call->eintr_hidden && call->done) || (call->timeout_us && call->late_us > SLACK_US);
}
