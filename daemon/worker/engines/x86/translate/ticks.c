#include "daemon/worker/engines/x86/translate/ticks.h"

#include "daemon/worker/engines/x86/translate/guest.h"

#include <sys/timerfd.h>
#include <unistd.h>

/* About one instruction in this many touches memory. */
#define TICKS_PER_SAMPLE 3
/* A thread must get to run between its stops. */
#define SHORTEST_TICK_NS 100000
#define SECOND_NS 1000000000

/* The ids of the stacks that are noted as snapshots too. */
static DEFINE_PART(GHashTable, snapshots_of, tracer, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);

int ticks_open(uint64_t frequency, GError **error)
{
	struct timespec period = {
		.tv_nsec = MAX((long)(SECOND_NS / TICKS_PER_SAMPLE / frequency), SHORTEST_TICK_NS)};
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	if (timer < 0)
		fail_errno(error, "create the sampling timer");
	else
		timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
	return timer;
}

void ticks_poll(struct tracer *tracer)
{
	int timer = tracer->engine_descriptor = ((struct translator *)tracer->engine)->timer;
	uint64_t expirations;

	if (timer < 0 || read(timer, &expirations, sizeof(expirations)) < 0)
		return;
	FOR_EACH_TRACEE (thread, tracer) {
		struct guest *guest = thread->engine;

		/* Also if it was interrupted before: a stop at the doorbell uses that up. */
		if (guest && is_running_in_cache(thread)) {
			guest->sample_due = true;
			thread_interrupt(thread);
		}
	}
}

static uint64_t snapshot_of(struct thread *thread, uint64_t pc)
{
	uint64_t stack = allocations_stack(allocator_calls_of(thread), pc);

	if (g_hash_table_add(snapshots_of(thread->tracer), GSIZE_TO_POINTER(stack)))
		writer_note(recorder_of(thread)->writer, TRACERD_NOTE_SNAPSHOT_STACK, stack, &stack,
			    sizeof(stack));
	return stack;
}

/* With the registers that the access had, which may have run already. */
static bool evaluate(struct guest *guest, const struct lone *lone, uint64_t *values)
{
	struct thread *thread = guest->thread;
	const struct user_regs_struct now = thread->regs;

	for (unsigned i = 0; guest->behind & BEHIND_SAVED && i < lone->value_count; i++) {
		const struct x86_address *address = &lone->values[i].address;

		if (address->base < X86_GPR_COUNT)
			*x86_gpr_in(&thread->regs, address->base) =
				guest->ring->slots->sampled[address->base];
		if (address->index < X86_GPR_COUNT)
			*x86_gpr_in(&thread->regs, address->index) =
				guest->ring->slots->sampled[address->index];
	}

	bool is_known = lone_evaluate(lone, thread, false, values);

	thread->regs = now;
	return is_known;
}

void ticks_stopped(struct thread *thread)
{
	struct guest *guest = thread->engine;

	if (!guest || !guest->sample_due)
		return;
	guest->sample_due = false;
	if (thread->stop != STOP_EVENT)
		return;

	uint64_t pc = thread->regs.rip - (guest->behind & ~BEHIND_SAVED);
	g_autoptr(lone_t) lone = lone_fetch(thread, pc);
	uint64_t run[1 + BLOCK_MAX_VALUES] = {0};

	/* What a rep touches is known only once it has run. */
	if (!lone || !lone->operands->kind || lone->flags & TRACERD_INSTRUCTION_REP ||
	    !evaluate(guest, lone, run + 1))
		return;
	run[0] = run_word(lone->path, lone->value_count);
	recorder_stamp(recorder_of(thread));
	RECORD_EVENT(recorder_of(thread), TRACERD_SAMPLE, snapshot_of(thread, pc), 0, 0);
	recorder_append(recorder_of(thread), run, 1 + lone->value_count);
}
