/* Setting a stopped thread going again. */
#include "common/x86/state.h"
#include "daemon/target/blocked.h"
#include "daemon/target/locality.h"
#include "daemon/target/spaces.h"
#include "daemon/target/stub.h"
#include "daemon/target/syscalls.h"
#include "daemon/target/tasks.h"
#include "daemon/target/wait.h"

#include <elf.h>
#include <string.h>
#include <sys/uio.h>

bool thread_store_registers(struct thread *thread)
{
	if (memcmp(&thread->regs, &thread->kernel_regs, sizeof(thread->regs)) == 0)
		return true;
	thread->kernel_regs = thread->regs;
	return ptrace(PTRACE_SETREGS, thread->tid, NULL, &thread->regs) == 0;
}

/* A failure here means that the thread was killed, and its death will be reported. */
void thread_run(struct thread *thread, enum __ptrace_request request, int signal)
{
	thread_store_registers(thread);
	thread->stop = STOP_NONE;
	thread->parked = false;
	ptrace_word(request, thread->tid, 0, signal);
}

void thread_interrupt(struct thread *thread)
{
	thread->interrupted = true;
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

static enum __ptrace_request native_request(const struct thread *thread)
{
	/* An interrupted call is followed to its end in every mode, to keep its timeout. */
	bool follows_call = thread->call.inside || thread->call.restarting;

	return follows_call || thread_stops_at_syscalls(thread) ? PTRACE_SYSCALL : PTRACE_CONT;
}

void thread_detour(struct thread *thread, int signal)
{
	thread_interrupt(thread);
	thread_run(thread, native_request(thread), signal);
}

void thread_run_untraced(struct thread *thread)
{
	RECORD_EVENT(&thread->recorder, TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
		     thread->regs.rip);
	thread_run(thread, PTRACE_SYSCALL, 0);
	wait_interrupt_at(thread, g_get_monotonic_time() + UNTRACED_RUN_US);
}

bool thread_get_signal_mask(const struct thread *thread, uint64_t *mask)
{
	return ptrace_word(PTRACE_GETSIGMASK, thread->tid, sizeof(*mask), (uintptr_t)mask) == 0;
}

bool thread_set_signal_mask(const struct thread *thread, uint64_t mask)
{
	return ptrace_word(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), (uintptr_t)&mask) == 0;
}

size_t thread_read_xsave(const struct thread *thread, uint8_t *buffer)
{
	struct iovec area = {buffer, x86_xsave_size()};

	return ptrace_word(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, (uintptr_t)&area) < 0
		       ? 0
		       : area.iov_len;
}

/* What an earlier worker left behind leads back to the program by itself. */
static bool is_in_leftover_code(const struct thread *thread)
{
	const struct region *region = maps_find(&thread->space->maps, thread->regs.rip);

	return (region && region->ours) ||
	       stub_contains(thread->space, thread->regs.rip, stub_call, stub_end);
}

bool thread_is_held(const struct thread *thread)
{
	const struct tracer *tracer = thread->tracer;

	return !thread->process->unwanted &&
	       (tracer->holding || tracer->ending || tracer->pause_requested ||
		thread->process->leaving || thread->space->dumping);
}

/* Returns false if the thread cannot go on just now. */
static bool bring_under_engine(struct thread *thread)
{
	if (thread->adopted || thread->process->launching)
		return true;
	if (!thread->space->opened && !space_open(thread))
		return false;
	space_adopt_thread(thread);
	return !thread_is_held(thread);
}

static void go_on(struct thread *thread)
{
	const struct engine_ops *ops = thread->space->ops;

	thread->follows_calls = thread->space->follows_calls || thread->crash_handler_sp;
	locality_work(thread);
	if (thread->job_stopped) {
		thread_run(thread, PTRACE_LISTEN, 0);
	} else if (syscalls_continue(thread) || !ops->enter) {
		thread_run(thread, native_request(thread), 0);
	} else if (is_in_leftover_code(thread)) {
		thread_run_untraced(thread);
	} else {
		thread->in_engine = true;
		ops->enter(thread);
	}
}

bool thread_let_go(struct thread *thread)
{
	bool is_watched = thread->process->watched_calls;

	thread->follows_calls = true;
	if (!thread->job_stopped && !thread->process->leaving &&
	    ((syscalls_continue(thread) && blocked_needs_worker(thread)) || is_watched)) {
		thread_run(thread, PTRACE_SYSCALL, 0);
		return false;
	}
	thread_run(thread, PTRACE_DETACH, 0);
	return true;
}

static void resume_unwanted(struct thread *thread)
{
	if (thread->stop == STOP_SYSCALL_EXIT && thread->process->watched_calls &&
	    !thread->call.restarting) {
		thread_run(thread, PTRACE_SYSCALL, 0);
	} else if (thread->stop != STOP_EVENT) {
		thread_detour(thread, 0);
	} else {
		trap_restore(thread);
		if (thread_let_go(thread))
			tasks_remove(thread, TRACERD_END_DETACHED, 0);
	}
}

void thread_resume(struct thread *thread)
{
	const struct process *process = thread->process;

	if (thread->stop == STOP_NONE || thread->awaits_release)
		return;
	if (thread->stop == STOP_SYSCALL_ENTRY || thread->stop == STOP_TASK) {
		/* This stop has used up an interrupt, and the call's exit may be no stop. */
		if (thread->stop == STOP_TASK && thread->interrupted)
			thread_interrupt(thread);
		thread_run(thread, native_request(thread), 0);
	} else if (process->unwanted) {
		resume_unwanted(thread);
	} else if (thread->stop != STOP_EVENT && (thread_is_held(thread) || thread->job_stopped ||
						  !(thread->adopted || process->launching))) {
		thread_detour(thread, 0);
	} else if (thread_is_held(thread) || !bring_under_engine(thread)) {
		thread->parked = thread->stop == STOP_EVENT;
	} else if (thread->stop != STOP_NONE) {
		go_on(thread);
	}
}
