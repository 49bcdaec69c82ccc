#include "daemon/worker/engines/x86/translate/ticks.h"

#include "common/cleanup.h"
#include "daemon/worker/engines/x86/translate/guest.h"

#include <sys/timerfd.h>

/* About one instruction in this many touches memory. */
#define TICKS_PER_SAMPLE 3
/* A thread must get to run between its stops. */
#define SHORTEST_TICK_NS 100000
#define SECOND_NS 1000000000

bool ticks_open(struct ticks *ticks, uint64_t frequency, GError **error)
{
	struct timespec period = {
		.tv_nsec = MAX((long)(SECOND_NS / TICKS_PER_SAMPLE / frequency), SHORTEST_TICK_NS)};

	ticks->stacks = g_hash_table_new(NULL, NULL);
	ticks->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	return (ticks->timer >= 0 &&
		timerfd_settime(ticks->timer, 0, &(struct itimerspec){period, period}, NULL) ==
			0) ||
	       fail_errno(error, "create the sampling timer");
}

void ticks_close(struct ticks *ticks)
{
	close_fd(&ticks->timer);
	g_clear_pointer(&ticks->stacks, g_hash_table_unref);
}

void ticks_poll(struct tracer *tracer)
{
	struct translator *translator = tracer->engine;
	GHashTableIter iterator;
	uint64_t expirations;
	void *key;

	if (translator->ticks.timer < 0)
		return;
	tracer->engine_descriptor = translator->ticks.timer;
	if (read(translator->ticks.timer, &expirations, sizeof(expirations)) < 0)
		return;
	g_hash_table_iter_init(&iterator, translator->guests);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		struct guest *guest = key;
		struct thread *thread = guest->thread;

		/* Also if it was interrupted before: a stop at the doorbell uses that up. */
		if (thread->in_engine && thread->stop == STOP_NONE) {
			guest->sample_due = true;
			thread_interrupt(thread);
		}
	}
}

static uint64_t snapshot_of(struct thread *thread)
{
	uint64_t stack = allocations_stack(allocator_calls_of(thread), thread->regs.rip);

	if (g_hash_table_add(translator_of(thread)->ticks.stacks, GSIZE_TO_POINTER(stack)))
		writer_note(recorder_of(thread)->writer, TRACERD_NOTE_SNAPSHOT_STACK, stack, &stack,
			    sizeof(stack));
	return stack;
}

void ticks_stopped(struct thread *thread)
{
	struct guest *guest = thread->engine;

	if (!guest || !guest->sample_due)
		return;
	guest->sample_due = false;
	if (thread->stop != STOP_EVENT)
		return;

	g_autoptr(lone_t) lone = lone_fetch(thread, thread->regs.rip);
	uint64_t run[1 + BLOCK_MAX_VALUES] = {0};

	/* What a rep touches is known only once it has run. */
	if (!lone || !lone->first_operand.kind || lone->flags & TRACERD_INSTRUCTION_REP ||
	    !lone_evaluate(lone, thread, false, run + 1))
		return;
	run[0] = run_word(lone->path, lone->value_count);
	recorder_stamp(recorder_of(thread));
	RECORD_EVENT(recorder_of(thread), TRACERD_SAMPLE, snapshot_of(thread), 0, 0);
	recorder_append(recorder_of(thread), run, 1 + lone->value_count);
}
