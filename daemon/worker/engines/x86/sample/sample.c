#include "daemon/worker/engines/x86/sample/sample.h"

#include "daemon/common/perf_event.h"
#include "daemon/worker/engines/x86/sample/precise.h"
#include "daemon/worker/engines/x86/sample/proof.h"
#include "daemon/worker/engines/x86/sample/timer.h"
#include "daemon/worker/engines/x86/sites/sites.h"
#include "daemon/worker/engines/x86/translate/translate.h"

/*
 * A prime, so that it does not keep step with the program's own timers. In a virtual machine with
 * no idle CPU a tick costs up to 0.6 ms, so this costs up to 3%.
 */
#define DEFAULT_FREQUENCY 47
#define STACK_BYTES 16384
#define STACKS_PER_RING 16
/* A ring holds the samples of about this long, if the budget allows. */
#define RING_MILLISECONDS 50
#define LARGEST_RING (8 << 20)
/* A PMU's sample that comes this many times sooner than the frequency asks is part of a burst. */
#define BURST_FACTOR 8

struct sampler {
	struct collector collector; /* first */
	uint64_t frequency;
	const struct pmu *pmu; /* NULL for the task clock */
	bool has_source, needs_pmu;
	struct timer_totals totals;
};

struct sampled_thread {
	struct perf_buffer buffer; /* first */
	struct timer *timer;	   /* NULL with a PMU */
	/* By the PMU's events. The first of those owns the buffer, so its place here is not used.
	 */
	struct event others[PMU_MAX_EVENTS];
	uint64_t last_sample_ns[PMU_MAX_EVENTS];
};

struct precise_site {
	struct x86_instruction instruction;
	uint32_t mapping;
	struct observed_block block;
};

static void *analyse_precise(G_GNUC_UNUSED struct writer *writer, const struct code *code,
			     uint64_t pc)
{
	struct precise_site *site = g_new0(struct precise_site, 1);

	site->mapping = code->mapping;
	if (!code_decode(code, pc, &site->instruction))
		site->instruction.operand_count = 0;
	return site;
}

static struct event *event_of(struct sampled_thread *sampled, unsigned index)
{
	return index ? &sampled->others[index] : &sampled->buffer.owner;
}

/*
 * The kernel starts a frequency at the shortest period and takes some samples to find the right
 * one, as it does when accesses turn from rare to common. Those would make a moment look hot.
 */
static bool is_in_burst(uint64_t *last_ns, uint64_t now_ns, uint64_t frequency)
{
	bool is_early = !*last_ns || now_ns - *last_ns < 1000000000 / BURST_FACTOR / frequency;

	*last_ns = now_ns;
	return is_early;
}

static void take_precise(struct perf_buffer *buffer, struct perf_sample sample)
{
	static const struct site_type type = {analyse_precise, g_free};
	const struct sampler *sampler = (struct sampler *)buffer->collector;
	struct sampled_thread *sampled = (struct sampled_thread *)buffer;
	struct recorder *recorder = recorder_of(buffer->thread);
	unsigned index = sampler->pmu->event_count - 1;
	struct observed observed;

	while (index > 0 && event_of(sampled, index)->id != sample.id)
		index--;
	if (is_in_burst(&sampled->last_sample_ns[index], sample.time_ns, sampler->frequency))
		return;

	struct precise_site *site = sites_find(&type, buffer, sample.pc);

	if (!site ||
	    !precise_access(&sampler->pmu->events[index], &sample, &site->instruction, &observed))
		return;
	perf_buffer_stamp(buffer, &sample);
	RECORD_EVENT(recorder, TRACERD_SAMPLE, stacks_snapshot(buffer->thread, &sample),
		     sample.latency, sample.source);
	observed_record(recorder, &site->instruction, site->mapping, &observed, &site->block);
}

static struct timer *timer_of(struct perf_buffer *buffer)
{
	return ((struct sampled_thread *)buffer)->timer;
}

static void take(struct perf_buffer *buffer, const struct perf_sample *sample)
{
	recorder_of(buffer->thread)->cpu = sample->cpu;
	if (timer_of(buffer))
		timer_take(timer_of(buffer), sample);
	else
		take_precise(buffer, *sample);
}

static void before_mapping(struct perf_buffer *buffer)
{
	if (timer_of(buffer))
		timer_note_progress(timer_of(buffer));
}

static struct ring_limits limits_for(const struct sampler *sampler, const struct thread *thread)
{
	/* Each tick brings a second sample, from its breakpoint. A PMU starts with a burst. */
	uint64_t samples = MAX(2 * sampler->frequency * RING_MILLISECONDS / 1000,
			       (sampler->pmu ? 4 : 1) * STACKS_PER_RING);
	size_t wanted = (size_t)1 << g_bit_storage(MIN(samples * STACK_BYTES, LARGEST_RING) - 1);

	return (struct ring_limits){MIN(wanted, ring_share(thread->tracer)), STACKS_PER_RING};
}

static bool open_timer(struct sampler *sampler, struct sampled_thread *sampled,
		       struct thread *thread, GError **error)
{
	struct perf_event_attr wanted = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = 1000000000 / sampler->frequency,
		.sample_stack_user = STACK_BYTES,
		.wakeup_events = 1,
	};

	if (!perf_buffer_open(&sampled->buffer, thread, wanted, limits_for(sampler, thread), error))
		return false;
	sampled->timer = timer_new(&sampled->buffer, &sampler->totals);
	return true;
}

/* Members before their leaders. */
static void close_events(struct sampled_thread *sampled)
{
	for (unsigned i = PMU_MAX_EVENTS - 1; i > 0; i--)
		perf_buffer_close_event(&sampled->buffer, &sampled->others[i]);
	perf_buffer_close(&sampled->buffer);
}

static bool open_precise(struct sampler *sampler, struct sampled_thread *sampled,
			 struct thread *thread, GError **error)
{
	struct perf_buffer *buffer = &sampled->buffer;
	const struct pmu *pmu = sampler->pmu;
	struct perf_event_attr wanted = precise_event(pmu, 0, sampler->frequency);

	wanted.sample_stack_user = STACK_BYTES;
	if (!perf_buffer_open(buffer, thread, wanted, limits_for(sampler, thread), error))
		return false;
	for (unsigned i = 1; i < pmu->event_count; i++) {
		wanted = precise_event(pmu, i, sampler->frequency);
		wanted.sample_stack_user = buffer->owner.attr.sample_stack_user;
		if (!event_open_into(&sampled->others[i], thread, wanted, &buffer->owner,
				     precise_is_led(pmu, i) ? event_of(sampled, i - 1) : NULL,
				     error)) {
			close_events(sampled);
			return false;
		}
	}
	return true;
}

/* Turns to the task clock, unless the user has ruled that out. */
static bool give_up_pmu(struct sampler *sampler, struct link *link, const char *cause,
			GError **error)
{
	sampler->pmu = NULL;
	if (sampler->needs_pmu)
		return fail(
			error, ERROR_UNSUPPORTED,
			"no precise sampling here: %s; leave out --source to use the task clock",
			cause);
	if (pmu_of_host()->count)
		link_warn(link, "sampling by the task clock: %s", cause);
	return true;
}

/* A PMU that served the worker may still refuse the target, so the first thread decides for all. */
static bool open_events(struct sampler *sampler, struct sampled_thread *sampled,
			struct thread *thread, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (sampler->pmu && !open_precise(sampler, sampled, thread, &cause)) {
		if (sampler->has_source || cause->code == ERROR_GONE) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return false;
		}
		if (!give_up_pmu(sampler, thread->tracer->job->link, cause->message, error))
			return false;
	}
	sampler->has_source = true;
	return sampler->pmu || open_timer(sampler, sampled, thread, error);
}

static void adopt(struct thread *thread)
{
	g_autofree struct sampled_thread *sampled = g_new0(struct sampled_thread, 1);
	GError *error = NULL;

	for (unsigned i = 1; i < PMU_MAX_EVENTS; i++)
		sampled->others[i] = EVENT_CLOSED;
	if (!open_events(thread->tracer->engine, sampled, thread, &error)) {
		thread_fail(thread, error);
		return;
	}
	for (unsigned i = 0; i < PMU_MAX_EVENTS; i++)
		event_enable(event_of(sampled, i));
	thread->engine = g_steal_pointer(&sampled);
}

static void drop(struct thread *thread)
{
	g_autofree struct sampled_thread *sampled = g_steal_pointer(&thread->engine);

	if (!sampled)
		return;
	for (unsigned i = 0; i < PMU_MAX_EVENTS; i++)
		event_disable(event_of(sampled, i));
	if (sampled->timer)
		timer_halt(sampled->timer);
	collector_drain(sampled->buffer.collector);
	g_clear_pointer(&sampled->timer, timer_free);
	close_events(sampled);
}

static void stopped(struct thread *thread)
{
	collector_drain(thread->tracer->engine);
	if (thread->engine && timer_of(thread->engine))
		timer_note_stop(timer_of(thread->engine));
	/* The breakpoints that are now due wait until the thread has been sent on. */
	tracer_wake(thread->tracer);
}

static void poll_rings(struct tracer *tracer)
{
	struct collector *collector = tracer->engine;

	collector_drain(collector);
	for (unsigned i = 0; i < collector->buffers->len && !tracer->ending; i++)
		if (timer_of(collector->buffers->pdata[i]))
			timer_act(timer_of(collector->buffers->pdata[i]));
}

static const struct driver sample_driver = {
	.name = "sample",
	.adopt = adopt,
	.drop = drop,
	.stopped = stopped,
	.poll = poll_rings,
};

static void set_footer(const struct sampler *sampler, struct link *link)
{
	link_set_footer(link, "source",
			json_string(sampler->pmu ? sampler->pmu->name : "task clock"));
	if (sampler->pmu)
		return;
	link_set_footer(link, "ticks", json_integer((json_int_t)sampler->totals.ticks));
	link_set_footer(link, "missed_ticks", json_integer((json_int_t)sampler->totals.missed));
}

static bool choose_source(struct sampler *sampler, const struct job *job, GError **error)
{
	const struct pmu_choices *choices = pmu_of_host();
	g_autoptr(GError) cause = NULL;

	if (job->request->source == SOURCE_CLOCK)
		return true;
	for (unsigned i = 0; i < choices->count; i++) {
		sampler->pmu = &choices->best_first[i];
		if (!proof_passes(job->gate, sampler->pmu, cause ? NULL : &cause))
			continue;
		if (sampler->frequency / MIN(sampler->pmu->event_count, 2) >
		    precise_frequency_limit())
			link_warn(job->link, "kernel.perf_event_max_sample_rate allows fewer "
					     "samples than --frequency asks for");
		return true;
	}
	if (cause)
		g_prefix_error(&cause, "%s failed its test: ", choices->best_first[0].name);
	return give_up_pmu(sampler, job->link, cause ? cause->message : choices->absence, error);
}

bool sample_run(const struct job *job, GError **error)
{
	struct sampler sampler = {
		.collector = {.take = take, .before_mapping = before_mapping},
		.frequency = job->request->frequency ?: DEFAULT_FREQUENCY,
		.needs_pmu = job->request->source == SOURCE_PRECISE,
	};

	if (sampler.frequency > MAX_SAMPLE_FREQUENCY)
		return fail(error, ERROR_USAGE, "--frequency can be at most %d",
			    MAX_SAMPLE_FREQUENCY);
	link_set_footer(job->link, "frequency", json_integer((json_int_t)sampler.frequency));
	if (job->request->allocations) {
		link_set_footer(job->link, "source", json_string("timer"));
		return translate_calls(job, sample_driver.name, sampler.frequency, error);
	}
	if (!choose_source(&sampler, job, error))
		return false;

	bool traced = collector_run(&sampler.collector, job, &sample_driver, error);

	set_footer(&sampler, job->link);
	return traced;
}
