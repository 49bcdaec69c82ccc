#include "daemon/worker/engines/x86/sample/timer.h"

#include "daemon/worker/engines/x86/exact/lone.h"
#include "daemon/worker/engines/x86/sample/aim.h"
#include "daemon/worker/engines/x86/sites/sites.h"
#include "daemon/worker/record/recorder.h"

#include <asm/processor-flags.h>
#include <sched.h>

/* Ticks that may wait for their breakpoint while the worker is behind. */
#define MAX_SEARCHES 16
/* The runs for which a thread is slowed so that a stop finds it, and how often that is tried. */
#define DELAY_HITS 32
#define DELAY_TRIES 4
#define CATCH_HITS 8
#define SPIN_US 30
#define BYTES_PER_HIT 512

/* A sample of an instruction that is about to run, kept until it is known to have run. */
struct pending {
	struct perf_sample *sample;
	uint64_t run[1 + BLOCK_MAX_VALUES];
};

struct findings {
	struct lone *lone; /* the instruction at the pc, if it touches memory */
	bool needs_stop, is_constant;
	struct aim aim;
};

/* One tick's search for a sample. */
struct search {
	struct aim aim;
	struct pending *fallback; /* the instruction at the tick, if none is caught */
	uint64_t set_at_ns;	  /* 0 while its breakpoint is not set */
	uint64_t path;		  /* of the instruction, as it was before its breakpoint was set */
	unsigned tries;
	bool has_hit;
	uint64_t last_count; /* of a rep, at its last hit */
};

struct timer {
	struct perf_buffer *buffer;
	struct timer_totals *totals;
	/*
	 * Registers that perf does not copy take a ptrace stop, and no safe trap causes one. But a
	 * loop with a breakpoint in it spends nearly all its time in the kernel's handler, so a
	 * stop that is asked for meanwhile finds the thread just before that instruction.
	 */
	struct breakpoint catcher, delayer;
	bool is_delayed; /* the delayer has fired, and no stop has been asked for */
	GQueue searches;
	/* Its instruction might still fault, or be the last that a dying thread did not run. */
	struct pending *caught;
};

/* cmps and scas end where the data says, so only their first element is certain. */
static bool may_end_early(const struct lone *lone)
{
	uint8_t opcode = lone->bytes[lone->length - 1] & ~1;

	return opcode == 0xa6 || opcode == 0xae;
}

/* Sets the values that say where a rep will leave its pointers. */
static void foresee_rep(const struct lone *lone, struct user_regs_struct regs, uint64_t *values)
{
	bool address32 = lone->value_count && lone->values[0].address.address32;
	uint64_t count = address32 ? (uint32_t)regs.rcx : regs.rcx;
	uint64_t bytes = (may_end_early(lone) ? MIN(count, 1) : count) * lone->operands->size;
	struct x86_state state = {0};

	regs.rsi += regs.eflags & X86_EFLAGS_DF ? -bytes : bytes;
	regs.rdi += regs.eflags & X86_EFLAGS_DF ? -bytes : bytes;
	x86_state_load(&state, &regs);
	x86_plan_evaluate(lone->values, lone->value_count, true, &state, values);
}

static struct pending *complete(struct pending *pending, const struct lone *lone,
				const struct perf_sample *sample)
{
	foresee_rep(lone, sample->regs, pending->run + 1);
	pending->run[0] = run_word(lone->path, lone->value_count);
	pending->sample = sample_copy(sample);
	return g_memdup2(pending, sizeof(*pending));
}

/* This and the next return NULL if the accesses cannot be known. */
static struct pending *pending_from_sample(const struct lone *lone,
					   const struct perf_sample *sample)
{
	struct x86_state state = {0};
	struct pending pending = {0};

	x86_state_load(&state, &sample->regs);
	return x86_plan_evaluate(lone->values, lone->value_count, false, &state, pending.run + 1)
		       ? complete(&pending, lone, sample)
		       : NULL;
}

static struct pending *pending_from_stop(const struct lone *lone, struct perf_buffer *buffer)
{
	struct thread *thread = buffer->thread;
	uint8_t stack[SNAPSHOT_MAX_BYTES];
	struct perf_sample sample = {
		.time_ns = clock_read().raw_ns,
		.cpu = recorder_of(thread)->cpu,
		.regs = thread->regs,
		.stack = stack,
		.stack_size = space_read(thread->space, thread->regs.rsp, stack,
					 MIN(sizeof(stack), buffer->owner.attr.sample_stack_user)),
	};
	struct pending pending = {0};

	return lone_evaluate(lone, thread, false, pending.run + 1)
		       ? complete(&pending, lone, &sample)
		       : NULL;
}

static void pending_free(struct pending *pending)
{
	g_free(pending->sample);
	g_free(pending);
}

static void pending_record(const struct pending *pending, struct perf_buffer *buffer)
{
	struct recorder *recorder = recorder_of(buffer->thread);

	perf_buffer_stamp(buffer, pending->sample);
	RECORD_EVENT(recorder, TRACERD_SAMPLE, stacks_snapshot(buffer->thread, pending->sample));
	recorder_append(recorder, pending->run, 1 + run_values(pending->run[0]));
}

static void *analyse(struct writer *writer, const struct code *code, uint64_t pc)
{
	struct findings *findings = g_new0(struct findings, 1);
	struct x86_instruction instruction;

	findings->aim = aim_from(code, pc);
	findings->is_constant = code->is_constant;
	if (code_decode(code, pc, &instruction) && instruction.operand_count) {
		findings->lone = lone_new(writer, &instruction, code->mapping, false);
		findings->needs_stop = instruction_needs_stop(&instruction);
	}
	return findings;
}

static void findings_free(void *pointer)
{
	struct findings *findings = pointer;

	g_clear_pointer(&findings->lone, lone_unref);
	g_free(findings);
}

static const struct findings *find(struct timer *timer, uint64_t pc)
{
	static const struct site_type type = {analyse, findings_free};

	return sites_find(&type, timer->buffer, pc);
}

struct timer *timer_new(struct perf_buffer *buffer, struct timer_totals *totals)
{
	struct timer *timer = g_new(struct timer, 1);

	*timer = (struct timer){
		.buffer = buffer,
		.totals = totals,
		.catcher = breakpoint_new(buffer->owner.attr.sample_stack_user, CATCH_HITS),
		.delayer =
			breakpoint_new(0, MIN(DELAY_HITS, buffer->owner.ring.size / BYTES_PER_HIT)),
	};
	return timer;
}

void timer_halt(struct timer *timer)
{
	breakpoint_clear(&timer->catcher);
	breakpoint_clear(&timer->delayer);
	timer->is_delayed = false;
}

void timer_note_progress(struct timer *timer)
{
	if (timer->caught)
		pending_record(timer->caught, timer->buffer);
	g_clear_pointer(&timer->caught, pending_free);
}

static struct search *current_search(struct timer *timer)
{
	struct search *search = g_queue_peek_head(&timer->searches);

	return search && search->set_at_ns ? search : NULL;
}

/* Ends the oldest search. It takes `caught`, which is NULL if the search has failed. */
static void end_search(struct timer *timer, struct pending *caught)
{
	g_autofree struct search *search = g_queue_pop_head(&timer->searches);

	timer_halt(timer);
	timer_note_progress(timer);
	timer->caught = caught ?: g_steal_pointer(&search->fallback);
	timer->totals->missed += !timer->caught;
	g_clear_pointer(&search->fallback, pending_free);
}

void timer_free(struct timer *timer)
{
	while (timer->searches.length)
		end_search(timer, NULL);
	timer_note_progress(timer);
	perf_buffer_close_event(timer->buffer, &timer->catcher.event);
	perf_buffer_close_event(timer->buffer, &timer->delayer.event);
	g_free(timer);
}

static struct pending *pending_at(const struct findings *findings, const struct perf_sample *sample)
{
	return findings && findings->lone && !findings->needs_stop
		       ? pending_from_sample(findings->lone, sample)
		       : NULL;
}

static void take_tick(struct timer *timer, const struct perf_sample *tick)
{
	const struct search *current = current_search(timer);
	uint64_t patience_ns = timer->buffer->owner.attr.sample_period / 2;

	timer->totals->ticks++;
	/* A long rep may yet fault. */
	if (timer->caught && timer->caught->sample->regs.rip != tick->regs.rip)
		timer_note_progress(timer);
	if (timer->searches.length == MAX_SEARCHES ||
	    (current && tick->time_ns > current->set_at_ns + patience_ns))
		end_search(timer, NULL);

	const struct findings *findings = find(timer, tick->regs.rip);

	timer->totals->missed += !findings;
	if (!findings || !findings->aim.pc)
		return;

	struct search *search = g_new0(struct search, 1);

	search->aim = findings->aim;
	/* One that the tick has found half done shows only a part of its accesses. */
	if (findings->lone && findings->is_constant && !x86_is_interruptible(findings->lone->flags))
		search->fallback = pending_at(findings, tick);
	g_queue_push_tail(&timer->searches, search);
}

/*
 * A rep can meet the breakpoint again after each interrupt, with a part done. Only a hit that
 * follows another, with no lower count, is known to be at its start.
 */
static bool is_whole_run(struct search *search, const struct perf_sample *hit)
{
	bool is_new = search->has_hit && hit->regs.rcx >= search->last_count;

	search->has_hit = true;
	search->last_count = hit->regs.rcx;
	return is_new || !search->aim.is_rep;
}

/* Code that can change is trusted only if it is the same after the hit as it was before. */
static struct pending *take_catch(struct timer *timer, const struct search *search,
				  const struct perf_sample *hit)
{
	const struct findings *findings = find(timer, hit->regs.rip);

	return findings && findings->lone && findings->lone->path == search->path
		       ? pending_at(findings, hit)
		       : NULL;
}

void timer_take(struct timer *timer, const struct perf_sample *sample)
{
	struct search *current = current_search(timer);
	bool is_awaited = current && current->aim.pc == sample->regs.rip;

	if (sample->id == timer->buffer->owner.id)
		take_tick(timer, sample);
	else if (breakpoint_claims(&timer->delayer, sample))
		timer->is_delayed |= is_awaited && sample->time_ns > current->set_at_ns;
	else if (breakpoint_claims(&timer->catcher, sample) && is_awaited &&
		 is_whole_run(current, sample))
		end_search(timer, take_catch(timer, current, sample));
}

static void drop_if_not_run(struct timer *timer, struct pending **pending)
{
	if (*pending && (*pending)->sample->regs.rip == timer->buffer->thread->regs.rip)
		g_clear_pointer(pending, pending_free);
}

static void delay_again(struct timer *timer, struct search *search)
{
	timer_halt(timer);
	search->set_at_ns = 0;
	if (++search->tries == DELAY_TRIES)
		end_search(timer, NULL);
}

/* The kernel sets the resume flag on the way back from a breakpoint, so nothing has run yet. */
static void inspect_stop(struct timer *timer, struct search *search)
{
	struct thread *thread = timer->buffer->thread;

	if (thread->regs.rip == search->aim.pc && thread->regs.eflags & X86_EFLAGS_RF) {
		const struct findings *findings = find(timer, search->aim.pc);

		end_search(timer, findings && findings->lone
					  ? pending_from_stop(findings->lone, timer->buffer)
					  : NULL);
	} else {
		delay_again(timer, search);
	}
}

void timer_note_stop(struct timer *timer)
{
	struct thread *thread = timer->buffer->thread;
	struct search *current = current_search(timer);

	if (thread->stop == STOP_SIGNAL || thread->stop == STOP_DYING) {
		drop_if_not_run(timer, &timer->caught);
		for (const GList *link = timer->searches.head; link; link = link->next)
			drop_if_not_run(timer, &((struct search *)link->data)->fallback);
	} else if (thread->stop == STOP_EVENT && current && current->aim.needs_stop) {
		inspect_stop(timer, current);
	}
}

/* In a hot loop the first hit comes sooner than we could go to sleep and be woken. */
static bool await_first_hit(const struct perf_ring *ring, uint64_t old_head)
{
	int64_t give_up = g_get_monotonic_time() + SPIN_US;

	while (perf_ring_head(ring) == old_head)
		if (g_get_monotonic_time() > give_up)
			return false;
	return true;
}

static bool set_breakpoint(struct timer *timer, struct search *search)
{
	struct perf_buffer *buffer = timer->buffer;
	struct breakpoint *breakpoint = search->aim.needs_stop ? &timer->delayer : &timer->catcher;
	uint64_t head = perf_ring_head(&buffer->owner.ring);
	const struct findings *findings = find(timer, search->aim.pc);

	if (!findings || !findings->lone)
		return false;
	search->path = findings->lone->path;
	search->set_at_ns = clock_read().raw_ns;
	if (!breakpoint_set(breakpoint, buffer, search->aim.pc))
		return false;
	/* On our own CPU the thread is not running. */
	if (buffer->thread->stop != STOP_NONE ||
	    recorder_of(buffer->thread)->cpu == (uint32_t)sched_getcpu() ||
	    !await_first_hit(&buffer->owner.ring, head))
		return true;
	if (search->aim.needs_stop)
		timer->is_delayed = true;
	else if (!search->aim.is_rep)
		breakpoint_clear(breakpoint);
	return true;
}

void timer_act(struct timer *timer)
{
	struct thread *thread = timer->buffer->thread;
	struct search *search;

	/* We were late, and the thread is back at full speed. */
	if (timer->is_delayed && breakpoint_is_spent(&timer->delayer))
		delay_again(timer, current_search(timer));
	while ((search = g_queue_peek_head(&timer->searches)) && !search->set_at_ns &&
	       !set_breakpoint(timer, search))
		end_search(timer, NULL);
	if (timer->is_delayed && !thread->interrupted && thread->stop == STOP_NONE)
		thread_interrupt(thread);
	timer->is_delayed = false;
}
