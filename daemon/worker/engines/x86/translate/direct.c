#include "daemon/worker/engines/x86/translate/direct.h"

#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/calls/syscalls.h"

#include <sys/syscall.h>

/*
 * A thread goes direct while it has credit. The way back costs as much as the stops of two calls,
 * so one that gains nothing by it spends a sixteenth more than if it had never tried.
 */
#define CREDIT_FOR_STOPPED_CALL 1
#define CREDIT_FOR_DIRECT_CALL 16
#define CREDIT_FOR_WAY_BACK (-2 * CREDIT_FOR_DIRECT_CALL)
#define CREDIT_NEEDED 256
#define MAX_CREDIT 1024
/* Calls that are further apart than this lose little to their stops. */
#define RARE_CALLS_US 1000
#define LOOK_INTERVAL_US 10000

/* How long a stop is put off for a call that takes longer than it should. */
#define WAKEABLE_CALL_PATIENCE_US 20000
#define SLOW_CALL_PATIENCE_US G_USEC_PER_SEC
#define RETRY_US 200

#define FLAG_RESUME 0x10000ULL

void direct_note_call(struct guest *guest)
{
	struct translator *translator = translator_of(guest->thread);
	const struct call *call = &guest->thread->call;

	/* Of any thread: one that queues for the worker behind others is not rare by choice. */
	if (call->started_us - translator->last_call_us < RARE_CALLS_US && !call->is_compat &&
	    syscall_traits(call->number)->promptness != PROMPT_NEVER)
		guest->direct.credit += CREDIT_FOR_STOPPED_CALL;
	translator->last_call_us = g_get_monotonic_time();
	guest->direct.credit = MIN(guest->direct.credit, MAX_CREDIT);
	guest->direct.is_due = guest->direct.credit >= CREDIT_NEEDED;
}

static bool has_bell(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct host *host = host_of(thread);
	struct slots *first = (struct slots *)((uint8_t *)host->areas->pdata[0] + SLOTS_OFFSET);

	if (!host->robust_word)
		host->robust_word = robust_word_new(&host->cache.memory, NULL);
	if (host->robust_word && !host->bell)
		host->bell = bell_new(&first->direct.bell_word,
				      &translator_of(thread)->bell_has_rung, thread->tracer);
	return host->bell;
}

bool direct_begin_run(struct guest *guest)
{
	const struct shared_memory *memory = &host_of(guest->thread)->cache.memory;
	struct direct_slots *slots = &guest->ring->slots->direct;
	struct direct *direct = &guest->direct;

	/* A filter might punish the calls that find out whether a call would wait. */
	direct->is_on = direct->is_due && seccomp_is_absent(guest->thread) && has_bell(guest);
	direct->is_due = false;
	slots->is_on = direct->is_on;
	if (!direct->is_on)
		return false;
	slots->is_recalled = slots->is_waiting = slots->in_call = slots->calls = 0;
	slots->bell = shared_memory_area_address(memory, 0) + SLOTS_OFFSET + SLOT(direct.bell_word);
	slots->life_sign = memory->address + robust_word_offset(memory);
	direct->has_rung = false;
	direct->calls_seen = direct->recalled_us = 0;
	direct->looked_us = g_get_monotonic_time();
	direct->link.data = guest;
	g_queue_push_tail_link(&translator_of(guest->thread)->direct, &direct->link);
	return true;
}

bool direct_end_run(struct guest *guest, const struct point *point)
{
	const struct direct_slots *slots = &guest->ring->slots->direct;
	struct direct *direct = &guest->direct;

	if (!direct->is_on)
		return false;
	/* Before the registers, so that our death cannot leave it native and masked. */
	if (point && point->flags & POINT_MASKED)
		thread_set_signal_mask(guest->thread,
				       guest->ring->slots->exit_context.uc_sigmask.__val[0]);
	direct->is_on = false;
	direct->credit += (int)MIN(slots->calls, MAX_CREDIT) * CREDIT_FOR_DIRECT_CALL;
	direct->credit = MIN(direct->credit, MAX_CREDIT) + CREDIT_FOR_WAY_BACK;
	g_queue_unlink(&translator_of(guest->thread)->direct, &direct->link);
	thread_interrupt_at(guest->thread, 0);
	return direct->has_rung;
}

/* Our stop must not end a call that the ptrace layer does not know how to make again. */
static bool was_ended_by_us(const struct thread *thread, uint64_t number, int64_t result)
{
	return result == -EINTR && thread->stop == STOP_EVENT && !thread->job_stopped &&
	       number != SYS_close && syscall_traits(number)->wake == WAKE_UNKNOWN;
}

void direct_recover_call(struct guest *guest, const struct point *point)
{
	const struct direct_slots *slots = &guest->ring->slots->direct;
	struct thread *thread = guest->thread;
	struct user_regs_struct *regs = &thread->regs;
	int64_t result = (int64_t)(point->flags & POINT_RESULT_IN_RAX ? thread->kernel_regs.rax
								      : slots->result);
	const uint64_t stamp[STAMP_WORDS] = {RUN_STAMP, slots->began.ticks, slots->began.cpu};

	if ((slots->is_trial && result <= 0) || was_ended_by_us(thread, regs->rax, result))
		return;
	regs->rcx = regs->rip += SYSCALL_LENGTH;
	regs->r11 = regs->eflags & ~FLAG_RESUME;
	regs->orig_rax = regs->rax;
	regs->rax = result;
	stream_append(recorder_of(thread)->stream, stamp, STAMP_WORDS);
	syscalls_adopt(thread);
}

void direct_answer(struct translator *translator)
{
	for (const GList *link = translator->direct.head; link; link = link->next) {
		struct guest *guest = link->data;

		if (guest->direct.has_rung || guest->thread->stop != STOP_NONE ||
		    !__atomic_load_n(&guest->ring->slots->direct.is_waiting, __ATOMIC_ACQUIRE))
			continue;
		guest->direct.has_rung = true;
		thread_interrupt(guest->thread);
	}
}

void direct_answer_bells(struct translator *translator)
{
	if (atomic_exchange(&translator->bell_has_rung, false))
		direct_answer(translator);
}

/* This also finds a thread whose call has blocked after all, and moves it to its native address. */
void direct_poll(struct translator *translator)
{
	int64_t now = g_get_monotonic_time();

	direct_answer(translator);
	for (const GList *link = translator->direct.head; link; link = link->next) {
		struct guest *guest = link->data;
		struct direct *direct = &guest->direct;
		uint64_t calls =
			__atomic_load_n(&guest->ring->slots->direct.calls, __ATOMIC_RELAXED);
		uint64_t elapsed = now - direct->looked_us;

		if (elapsed < LOOK_INTERVAL_US || direct->recalled_us)
			continue;
		if (calls - direct->calls_seen < elapsed / RARE_CALLS_US)
			thread_interrupt(guest->thread);
		direct->calls_seen = calls;
		direct->looked_us = now;
	}
}

/* A file system may take our stop for a signal, so a call gets time to end. None begins after it.
 */
bool direct_puts_off_stop(struct thread *thread)
{
	struct guest *guest = thread->engine;

	if (!guest || !guest->direct.is_on)
		return false;

	struct direct_slots *slots = &guest->ring->slots->direct;
	int64_t now = g_get_monotonic_time();

	guest->direct.recalled_us = guest->direct.recalled_us ?: now;
	__atomic_store_n(&slots->is_recalled, 1, __ATOMIC_SEQ_CST);

	uint64_t in_call = __atomic_load_n(&slots->in_call, __ATOMIC_SEQ_CST);
	int64_t waited = now - guest->direct.recalled_us;

	if (!in_call ||
	    waited > (in_call == IN_SLOW_CALL ? SLOW_CALL_PATIENCE_US : WAKEABLE_CALL_PATIENCE_US))
		return false;
	thread_interrupt_at(thread, now + MAX(RETRY_US, waited / 4));
	return true;
}

bool direct_is_in_the_way(const struct thread *thread)
{
	if (thread->stop != STOP_SYSCALL_ENTRY || !seccomp_is_asked_for(thread))
		return false;
	FOR_EACH_THREAD (sibling, thread->space) {
		const struct guest *guest = sibling->engine;

		if (guest && guest->direct.is_on)
			return true;
	}
	return false;
}
