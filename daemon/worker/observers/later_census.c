/*
 * Where allocations go unseen, the client takes a census again from time to time. The job is not
 * held for it: a few threads stop for a copy of their stacks, and the heap is read as it runs.
 */
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/reads.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#define MOST_STACKS 4
#define STAT_VIRTUAL_BYTES 23
/* Of the overhead that the user allows: while the heap grows or shrinks, and while it does not. */
#define SHARE_AFTER_CHANGE 0.5
#define STEADY_SHARE 0.1
#define CHANGE_DIVISOR 16
#define SHORTEST_AGE_US 50000
#define LEAST_PATIENCE_US 30000
#define MOST_PATIENCE_US (2 * G_USEC_PER_SEC)

struct renewal {
	int64_t born_us, taken_us;
	uint64_t virtual_bytes;
	GArray *registers, *stacks; /* NULL unless one is due */
};

struct spending {
	int64_t began_us, latest_us, all_us;
};

static void forget_stacks(struct renewal *renewal)
{
	g_clear_pointer(&renewal->registers, g_array_unref);
	g_clear_pointer(&renewal->stacks, g_array_unref);
}

static void renewal_free(struct renewal *renewal)
{
	forget_stacks(renewal);
	g_free(renewal);
}

static DEFINE_PART(struct renewal, renewal_of, space,
		   PART_FROM(struct renewal, .born_us = g_get_monotonic_time()), renewal_free);
static DEFINE_PART(struct spending, spending_of, tracer,
		   PART_FROM(struct spending, .began_us = g_get_monotonic_time()), g_free);
static DEFINE_PLAIN_PART(bool, owes_stack, thread);

static void copy_stack(struct thread *thread)
{
	struct renewal *renewal = renewal_of(thread->space);
	unsigned at = thread->tid == thread->process->pid ? 0 : renewal->registers->len;

	g_array_insert_val(renewal->registers, at, thread->regs);
	g_array_set_size(renewal->stacks, renewal->stacks->len + 1);

	struct frozen *stack =
		&g_array_index(renewal->stacks, struct frozen, renewal->stacks->len - 1);

	stack->start = SP_OF(thread->regs) - RED_ZONE;
	stack->size = space_read(thread->space, stack->start, stack->bytes, sizeof(stack->bytes));
}

static void ask_for_stack(struct thread *thread)
{
	bool is_still = thread->call.inside || thread->job_stopped || thread->stop != STOP_NONE;

	if (!is_still)
		thread_stop_harmlessly(thread);
	*owes_stack(thread) = !is_still && !thread_is_sleeper(thread);
	if (!*owes_stack(thread))
		copy_stack(thread);
}

static void prepare(struct space *space)
{
	struct renewal *renewal = renewal_of(space);
	unsigned others = 0;

	renewal->registers = g_array_new(false, false, sizeof(struct user_regs_struct));
	renewal->stacks = g_array_new(false, false, sizeof(struct frozen));
	FOR_EACH_THREAD (thread, space)
		if (thread->started &&
		    (thread->tid == thread->process->pid || ++others < MOST_STACKS))
			ask_for_stack(thread);
}

static double allowance_us(const struct tracer *tracer, int64_t since_us)
{
	return (double)(g_get_monotonic_time() - since_us) *
	       (double)tracer->job->request->overhead / 1e6;
}

static void take(struct thread *thread)
{
	const struct job *job = thread->tracer->job;
	struct renewal *renewal = renewal_of(thread->space);
	struct spending *spending = spending_of(thread->tracer);
	uint64_t cpu_before = link_cpu_time_us(job->link);
	int64_t patience =
		(int64_t)(allowance_us(thread->tracer, spending->began_us) * STEADY_SHARE);
	struct message_bytes registers = {renewal->registers->data,
					  renewal->registers->len * sizeof(thread->regs)};
	g_auto(Reads) reads;

	renewal->virtual_bytes = procfs_read_stat_field(thread, STAT_VIRTUAL_BYTES);
	if (reads_open(&reads, job, thread->process->directory, thread->tid) &&
	    reads_are_allowed(&reads)) {
		reads.frozen = renewal->stacks;

		AUTO_MESSAGE struct census_answer *answer = reads_serve(
			&reads, LINK_ASK(job->link, census, thread->tid, false, true, registers,
					 .patience_us = CLAMP(patience, LEAST_PATIENCE_US,
							      MOST_PATIENCE_US)));

		recorder_stamp(recorder_of(thread));
		if (answer && answer->notes)
			STREAM_EVENT(recorder_of(thread)->stream, TRACERD_CENSUS, answer->notes);
	}
	forget_stacks(renewal);
	renewal->taken_us = g_get_monotonic_time();
	spending->latest_us = (int64_t)(link_cpu_time_us(job->link) - cpu_before);
	spending->all_us += spending->latest_us;
}

static bool is_due(const struct thread *thread)
{
	const struct tracer *tracer = thread->tracer;
	const struct renewal *renewal = renewal_of(thread->space);
	const struct spending *spending = spending_of(tracer);
	uint64_t bytes = procfs_read_stat_field(thread, STAT_VIRTUAL_BYTES);
	uint64_t change = MAX(bytes, renewal->virtual_bytes) - MIN(bytes, renewal->virtual_bytes);

	if (g_get_monotonic_time() - renewal->born_us < SHORTEST_AGE_US &&
	    tracer->job->request->launched)
		return false;
	if (spending->all_us > allowance_us(tracer, spending->began_us) * SHARE_AFTER_CHANGE)
		return false;
	return change > bytes / CHANGE_DIVISOR ||
	       allowance_us(tracer, renewal->taken_us) * STEADY_SHARE >
		       (double)spending->latest_us * tracer->spaces.length;
}

static bool awaits_stack(const struct space *space)
{
	FOR_EACH_THREAD (thread, space)
		if (*owes_stack(thread))
			return true;
	return false;
}

static void copy_if_owed(const struct notice *n)
{
	if (!*owes_stack(n->thread))
		return;
	*owes_stack(n->thread) = false;
	copy_stack(n->thread);
	if (!awaits_stack(n->thread->space))
		tracer_wake(n->tracer);
}

static void poll_spaces(const struct notice *n)
{
	/* The worker attends to no thread meanwhile. */
	FOR_EACH_TRACEE (thread, n->tracer)
		if (thread->in_engine)
			return;
	FOR_EACH_SPACE (space, n->tracer) {
		struct thread *thread = space_first_thread(space);

		if (!space_rests(space) || !thread->started)
			continue;
		if (!renewal_of(space)->stacks && is_due(thread))
			prepare(space);
		if (renewal_of(space)->stacks && !awaits_stack(space)) {
			take(thread);
			return;
		}
	}
}

static bool is_wanted(const struct request *request)
{
	return request->census && request->mode == MODE_BURSTS;
}

const struct observer later_census_observer = {
	.is_wanted = is_wanted,
	.on[ON_RESUME] = copy_if_owed,
	.on[ON_POLL] = poll_spaces,
};
