#include "daemon/worker/engines/x86/sample/timer.h"

#include "daemon/worker/engines/x86/sample/aim.h"
#include "daemon/worker/engines/x86/sample/pending.h"
#include "daemon/worker/engines/x86/sites/sites.h"
#include "daemon/worker/record/recorder.h"

#include <asm/processor-flags.h>
#include <sched.h>

/* Ticks that may wait for their breakpoint while the worker is behind. */
#define MAX_SEARCHS 16
/* The runs for which a thread is slowed so that a stop finds it, and how often that is tried. */
#define STALK_HITS 32
#define STALK_TRIES 4
#define CATCH_HITS 8
#define SPIN_US 30
#define BYTES_PER_HIT 512

struct findings {
	struct lone *lone; /* the instruction at the pc, if it touches memory */
	bool needs_stop, is_constant;
	struct aim aim;
};

/* One tick's search for a sample. */
struct search {
	struct aim aim;
	struct pending
		*fallback;  /* the instruction at the tick, for code that does not run again */
	uint64_t set_at_ns; /* 0 while its breakpoint is not set */
	uint64_t path;	    /* of the instruction, as it was before its breakpoint was set */
	unsigned tries;
	bool has_hit;
	uint64_t last_count; /* of a rep, at its last hit */
};

struct timer {
	struct tap *tap;
	struct timer_totals *totals;
	/*
	 * Registers that perf does not copy take a ptrace stop, and no safe trap causes one. But a
	 * loop with a breakpoint in it spends nearly all its time in the kernel's handler, so a
	 * stop that is asked for meanwhile finds the thread just before that instruction.
	 */
	struct breakpoint catcher, stalker;
	bool has_stalked; /* the stalker has fired, and no stop has been asked for */
	GQueue searchs;
	/* Its instruction might still fault, or be the last that a dying thread did not run. */
	struct pending *caught;
};

static void *study(struct writer *writer, const struct code *code, uint64_t pc)
{
	struct findings *findings = g_new0(struct findings, 1);
	struct x86_instruction instruction;

	findings->aim = aim_from(code, pc);
	findings->is_constant = code->is_constant;
	if (code_decode(code, pc, &instruction) && instruction.operand_count) {
		findings->lone = lone_new(writer, &instruction, code->mapping);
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
	static const struct site_type type = {study, findings_free};

	return sites_find(&type, timer->tap, pc);
}

struct timer *timer_new(struct tap *tap, struct timer_totals *totals)
{
	struct timer *timer = g_new(struct timer, 1);

	*timer = (struct timer){
		.tap = tap,
		.totals = totals,
		.catcher = breakpoint_new(tap->owner.attr.sample_stack_user, CATCH_HITS),
		.stalker = breakpoint_new(0, MIN(STALK_HITS, tap->owner.ring.size / BYTES_PER_HIT)),
	};
	return timer;
}

void timer_halt(struct timer *timer)
{
	breakpoint_clear(&timer->catcher);
	breakpoint_clear(&timer->stalker);
	timer->has_stalked = false;
}

void timer_note_progress(struct timer *timer)
{
	if (timer->caught)
		pending_record(timer->caught, timer->tap);
	g_clear_pointer(&timer->caught, pending_free);
}

static struct search *current_search(struct timer *timer)
{
	struct search *search = g_queue_peek_head(&timer->searchs);

	return search && search->set_at_ns ? search : NULL;
}

/* Ends the oldest search. It takes `caught`, which is NULL if the search has failed. */
static void end_search(struct timer *timer, struct pending *caught)
{
	g_autofree struct search *search = g_queue_pop_head(&timer->searchs);

	timer_halt(timer);
	timer_note_progress(timer);
	timer->caught = caught ?: g_steal_pointer(&search->fallback);
	timer->totals->missed += !timer->caught;
	g_clear_pointer(&search->fallback, pending_free);
}

void timer_free(struct timer *timer)
{
	while (timer->searchs.length)
		end_search(timer, NULL);
	timer_note_progress(timer);
	tap_close_event(timer->tap, &timer->catcher.event);
	tap_close_event(timer->tap, &timer->stalker.event);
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
	uint64_t patience_ns = timer->tap->owner.attr.sample_period / 2;

	timer->totals->ticks++;
	/* A long rep may yet fault. */
	if (timer->caught && pending_pc(timer->caught) != tick->regs.rip)
		timer_note_progress(timer);
	if (timer->searchs.length == MAX_SEARCHS ||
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
	g_queue_push_tail(&timer->searchs, search);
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

	if (sample->id == timer->tap->owner.id)
		take_tick(timer, sample);
	else if (breakpoint_claims(&timer->stalker, sample))
		timer->has_stalked |= is_awaited && sample->time_ns > current->set_at_ns;
	else if (breakpoint_claims(&timer->catcher, sample) && is_awaited &&
		 is_whole_run(current, sample))
		end_search(timer, take_catch(timer, current, sample));
}

static void drop_if_not_run(struct timer *timer, struct pending **pending)
{
	if (*pending && pending_pc(*pending) == timer->tap->thread->regs.rip)
		g_clear_pointer(pending, pending_free);
}

static void stalk_again(struct timer *timer, struct search *search)
{
	timer_halt(timer);
	search->set_at_ns = 0;
	if (++search->tries == STALK_TRIES)
		end_search(timer, NULL);
}

/* The kernel sets the resume flag on the way back from a breakpoint, so nothing has run yet. */
static void inspect_stop(struct timer *timer, struct search *search)
{
	struct thread *thread = timer->tap->thread;

	if (thread->regs.rip == search->aim.pc && thread->regs.eflags & X86_EFLAGS_RF) {
		const struct findings *findings = find(timer, search->aim.pc);

		end_search(timer, findings && findings->lone
					  ? pending_from_stop(findings->lone, timer->tap)
					  : NULL);
	} else {
		stalk_again(timer, search);
	}
}

void timer_note_stop(struct timer *timer)
{
	struct thread *thread = timer->tap->thread;
	struct search *current = current_search(timer);

	if (thread->stop == STOP_SIGNAL || thread->stop == STOP_DYING) {
		drop_if_not_run(timer, &timer->caught);
		for (const GList *link = timer->searchs.head; link; link = link->next)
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
	struct tap *tap = timer->tap;
	struct breakpoint *breakpoint = search->aim.needs_stop ? &timer->stalker : &timer->catcher;
	uint64_t head = perf_ring_head(&tap->owner.ring);
	const struct findings *findings = find(timer, search->aim.pc);

	if (!findings || !findings->lone)
		return false;
	search->path = findings->lone->path;
	search->set_at_ns = clock_read().raw_ns;
	if (!breakpoint_set(breakpoint, tap, search->aim.pc))
		return false;
	/* On our own CPU the thread is not running. */
	if (tap->thread->stop != STOP_NONE ||
	    recorder_of(tap->thread)->cpu == (uint32_t)sched_getcpu() ||
	    !await_first_hit(&tap->owner.ring, head))
		return true;
	if (search->aim.needs_stop)
		timer->has_stalked = true;
	else if (!search->aim.is_rep)
		breakpoint_clear(breakpoint);
	return true;
}

void timer_act(struct timer *timer)
{
	struct thread *thread = timer->tap->thread;
	struct search *search;

	/* We were late, and the thread is back at full speed. */
	if (timer->has_stalked && breakpoint_is_spent(&timer->stalker))
		stalk_again(timer, current_search(timer));
	while ((search = g_queue_peek_head(&timer->searchs)) && !search->set_at_ns &&
	       !set_breakpoint(timer, search))
		end_search(timer, NULL);
	if (timer->has_stalked && !thread->interrupted && thread->stop == STOP_NONE)
		thread_interrupt(thread);
	timer->has_stalked = false;
}
