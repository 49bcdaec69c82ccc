#include "daemon/target/syscalls.h"

#include "common/x86/plan.h"
#include "daemon/target/allocation_stops.h"
#include "daemon/target/blocked.h"
#include "daemon/target/debuggers.h"
#include "daemon/target/effects.h"
#include "daemon/target/inject.h"
#include "daemon/target/locality.h"
#include "daemon/target/seccomp.h"
#include "daemon/target/spaces.h"
#include "daemon/target/transfers.h"
#include "daemon/target/wait.h"

#include <string.h>
#include <sys/syscall.h>

static const uint8_t int80[SYSCALL_LENGTH] = {0xcd, 0x80};

struct syscall_site {
	uint64_t pc; /* the key */
	uint64_t path;
	uint32_t mapping;
	bool i386;
};

static void begin_call(struct thread *thread)
{
	const struct user_regs_struct *r = &thread->regs;
	struct call *call = &thread->call;
	uint8_t bytes[SYSCALL_LENGTH] = {0};

	space_read(thread->space, r->rip - SYSCALL_LENGTH, bytes, sizeof(bytes));
	*call = (struct call){
		.number = r->orig_rax,
		.arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
		.return_pc = r->rip,
		.i386 = memcmp(bytes, int80, sizeof(bytes)) == 0,
		.inside = call->inside,
		.signals_before = thread->process->signals,
		.started_us = g_get_monotonic_time(),
	};
	if (call->i386)
		memcpy(call->arguments,
		       (uint64_t[]){(uint32_t)r->rbx, (uint32_t)r->rcx, (uint32_t)r->rdx,
				    (uint32_t)r->rsi, (uint32_t)r->rdi, (uint32_t)r->rbp},
		       sizeof(call->arguments));
}

static uint64_t site_path(struct thread *thread, uint32_t mapping)
{
	static const uint8_t syscall[SYSCALL_LENGTH] = {0x0f, 0x05};
	const struct call *call = &thread->call;
	uint64_t pc = call->return_pc - SYSCALL_LENGTH;
	struct syscall_site *site = g_hash_table_lookup(thread->space->syscall_sites, &pc);

	if (site && site->mapping == mapping && site->i386 == call->i386)
		return site->path;

	struct x86_instruction instruction;
	struct x86_plan plan;

	x86_decode_zydis(call->i386 ? int80 : syscall, SYSCALL_LENGTH, pc, &instruction);
	x86_plan_start(&plan, mapping);
	x86_plan_add(&plan, &instruction);
	site = g_new(struct syscall_site, 1);
	*site = (struct syscall_site){pc,
				      writer_define_block(thread->tracer->job->writer, &plan.block),
				      mapping, call->i386};
	g_hash_table_add(thread->space->syscall_sites, site);
	return site->path;
}

static void record_entry(struct thread *thread)
{
	struct call *call = &thread->call;
	const struct region *region = maps_find(&thread->space->maps, call->return_pc - 1);

	/* A killed worker's cache and our stubs make calls too. */
	if (!thread->started || (region && region->ours) ||
	    stub_contains(thread->space, call->return_pc, stub_call, stub_end))
		return;

	uint64_t run = run_word(site_path(thread, region ? region->mapping.id : 0), 0);
	const uint64_t *a = call->arguments;

	recorder_append(&thread->recorder, &run, 1);
	call->recorded = recorder_is_recording(&thread->recorder);
	RECORD_EVENT(&thread->recorder, TRACERD_SYSCALL, call->number, a[0], a[1], a[2], a[3], a[4],
		     a[5], call->i386 ? TRACERD_ABI_I386 : TRACERD_ABI_X86_64);
}

static bool is_in_the_way(const struct thread *thread)
{
	const struct engine_ops *ops = thread->space->ops;

	return thread->adopted && ops->is_in_the_way && ops->is_in_the_way(thread);
}

static void make_way(struct thread *thread)
{
	thread->space->makes_way_for = thread->tid;
	space_reopen(thread->space);
}

void syscalls_begin(struct thread *thread)
{
	const struct engine_ops *ops = thread->space->ops;
	const char *obstacle =
		thread->adopted && ops->syscall_entry ? ops->syscall_entry(thread) : NULL;

	if (obstacle) {
		inject_put_off_syscall(thread);
		tracer_give_up(thread, obstacle);
	} else if (is_in_the_way(thread)) {
		inject_put_off_syscall(thread);
		make_way(thread);
	} else if (!thread->process->unwanted) {
		if (ops->stops_at_syscalls && !ops->calls_only)
			record_entry(thread);
		allocations_before_call(thread);
		locality_before_call(thread);
		effects_before_call(thread);
		trap_before_call(thread);
	}
	thread_resume(thread);
}

void syscalls_enter(struct thread *thread)
{
	struct call *call = &thread->call;

	if (call->restarting) {
		call->restarting = call->eintr_hidden = call->cut_short = false;
		call->signals_before = thread->process->signals;
		thread->time_left.is_hidden = false;
		thread_resume(thread);
		return;
	}
	begin_call(thread);
	blocked_note_time_left(thread, call->i386 ? UINT64_MAX : call->number, call->arguments);
	if (thread->tracer->ending || !debuggers_before_call(thread))
		syscalls_begin(thread);
}

static void end_call(struct thread *thread, uint64_t result)
{
	struct call *call = &thread->call;

	wait_interrupt_at(thread, 0);
	if (call->recorded)
		RECORD_EVENT(&thread->recorder, TRACERD_SYSCALL_RETURN, call->number, result);
	call->recorded = call->restarting = call->eintr_hidden = call->cut_short = false;
	call->timeout_us = 0;
	thread->time_left.address = 0;
}

static void complete_call(struct thread *thread)
{
	const struct engine_ops *ops = thread->space->ops;

	end_call(thread, thread->regs.rax);
	debuggers_after_call(thread);
	if (thread->process->unwanted)
		return;
	if (thread->call.number == SYS_rt_sigreturn && !thread->call.i386)
		RECORD_EVENT(&thread->recorder, TRACERD_SIGNAL_RETURN, thread->regs.rip);
	allocations_after_call(thread);
	locality_after_call(thread);
	effects_after_call(thread);
	trap_after_call(thread);
	seccomp_after_call(thread);
	if (thread->adopted && ops->syscall_exit)
		ops->syscall_exit(thread);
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
	call->interrupted_result = thread->regs.rax;
	if (call->restarting)
		blocked_note_deadline(thread);
}

void syscalls_exit(struct thread *thread)
{
	struct call *call = &thread->call;
	bool retries = is_in_the_way(thread);

	if (retries) {
		thread->regs.rax = -ERESTARTNOINTR;
		make_way(thread);
	}
	transfer_collect(thread);
	judge_result(thread);
	thread->interrupted = false;
	if (!call->restarting)
		complete_call(thread);
	/* Or the next stop would take it for a call that we have not seen end. */
	if (!call->restarting && !thread_stops_at_syscalls(thread))
		thread->regs.orig_rax = -1;
	/* The kernel looks for restart codes only if it believes that a signal is pending. */
	if (retries || call->eintr_hidden || call->cut_short || thread->transfer_memory)
		thread_detour(thread, 0);
	else
		thread_resume(thread);
}

static void judge_unseen_call(struct thread *thread)
{
	begin_call(thread);
	if (thread->time_left.address && !sleep_was_unbroken(thread))
		thread->time_left.address = 0;
	judge_result(thread);
	if (thread->call.timeout_us && sleep_was_unbroken(thread))
		thread->call.started_us = sleep_began_us(thread);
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
					   !thread->process->watched_calls))
		return;
	if (thread->stop == STOP_SIGNAL) {
		call->bare_eintrs = 0;
		blocked_hide_time_left(thread, false);
	}
	if (!thread->seen) {
		space_look_into(thread);
		inject_recover(thread);
		rseq_read_registration(thread);
		rseq_abort_if_inside(thread);
	}

	bool collected = transfer_collect(thread);
	bool exit_was_seen = thread_stops_at_syscalls(thread);

	if (collected && call->restarting) {
		call->cut_short = true;
	} else if (collected ||
		   (!exit_was_seen && !call->restarting && (int64_t)thread->regs.orig_rax >= 0)) {
		judge_unseen_call(thread);
	}
	if (thread->stop == STOP_EVENT)
		mend_transfer(thread);
	/* A peek that was to begin again gives a handler what it had found. */
	if (call->eintr_hidden && call->done)
		thread->regs.rax =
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
	blocked_hide_time_left(thread, true);
	if (blocked_will_restart(&thread->regs) || thread->regs.rip != call->return_pc)
		return true;
	complete_call(thread);
	return false;
}
