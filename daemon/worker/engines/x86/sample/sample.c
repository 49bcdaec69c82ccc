#include "daemon/worker/engines/x86/sample/sample.h"

#include "daemon/common/perf_event.h"
#include "daemon/common/pmu.h"
#include "daemon/worker/engines/x86/sample/precise.h"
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

struct sampler {
	struct collector collector; /* first */
	uint64_t frequency;
	const struct pmu *pmu; /* NULL for the task clock */
	bool has_source;
	struct timer_totals totals;
};

struct sampled_thread {
	struct perf_buffer buffer; /* first */
	struct timer *timer;	   /* NULL with a PMU */
	struct event stores;	   /* where the PMU samples those apart from loads */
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

static void take_precise(struct perf_buffer *buffer, const struct perf_sample *sample)
{
	static const struct site_type type = {analyse_precise, g_free};
	struct recorder *recorder = recorder_of(buffer->thread);
	struct precise_site *site = sites_find(&type, buffer, sample->pc);
	struct observed observed;

	if (!site || !precise_access(sample, &site->instruction, &observed))
		return;
	perf_buffer_stamp(buffer, sample);
	RECORD_EVENT(recorder, TRACERD_SAMPLE, stacks_snapshot(buffer->thread, sample),
		     sample->latency, sample->source);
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
		take_precise(buffer, sample);
}

static void before_mapping(struct perf_buffer *buffer)
{
	if (timer_of(buffer))
		timer_note_progress(timer_of(buffer));
}

static struct ring_limits limits_for(const struct sampler *sampler, const struct thread *thread)
{
	/* Each tick brings a second sample, from its breakpoint. */
	uint64_t samples = MAX(2 * sampler->frequency * RING_MILLISECONDS / 1000, STACKS_PER_RING);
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

static struct perf_event_attr precise_event(const struct sampler *sampler, unsigned index,
					    uint32_t stack_size)
{
	struct perf_event_attr wanted = sampler->pmu->events[index];

	wanted.freq = true;
	wanted.sample_freq = MAX(sampler->frequency / sampler->pmu->event_count, 1);
	wanted.sample_type = SAMPLE_PRECISE_FIELDS;
	wanted.sample_stack_user = stack_size;
	return wanted;
}

static bool open_precise(struct sampler *sampler, struct sampled_thread *sampled,
			 struct thread *thread, GError **error)
{
	struct perf_buffer *buffer = &sampled->buffer;

	if (!perf_buffer_open(buffer, thread, precise_event(sampler, 0, STACK_BYTES),
			      limits_for(sampler, thread), error))
		return false;
	if (sampler->pmu->event_count == 1 ||
	    event_open_into(&sampled->stores, thread,
			    precise_event(sampler, 1, buffer->owner.attr.sample_stack_user),
			    &buffer->owner, error))
		return true;
	perf_buffer_close(buffer);
	return false;
}

/* A PMU that sysfs lists may still refuse, so the first thread decides for all. */
static bool open_events(struct sampler *sampler, struct sampled_thread *sampled,
			struct thread *thread, GError **error)
{
	if (sampler->pmu && sampler->has_source)
		return open_precise(sampler, sampled, thread, error);
	if (sampler->pmu && !open_precise(sampler, sampled, thread, NULL))
		sampler->pmu = NULL;
	sampler->has_source = true;
	return sampler->pmu || open_timer(sampler, sampled, thread, error);
}

static void adopt(struct thread *thread)
{
	g_autofree struct sampled_thread *sampled = g_new0(struct sampled_thread, 1);
	GError *error = NULL;

	sampled->stores = EVENT_CLOSED;
	if (!open_events(thread->tracer->engine, sampled, thread, &error)) {
		thread_fail(thread, error);
		return;
	}
	event_enable(&sampled->buffer.owner);
	event_enable(&sampled->stores);
	thread->engine = g_steal_pointer(&sampled);
}

static void drop(struct thread *thread)
{
	g_autofree struct sampled_thread *sampled = g_steal_pointer(&thread->engine);

	if (!sampled)
		return;
	event_disable(&sampled->buffer.owner);
	event_disable(&sampled->stores);
	if (sampled->timer)
		timer_halt(sampled->timer);
	collector_drain(sampled->buffer.collector);
	g_clear_pointer(&sampled->timer, timer_free);
	perf_buffer_close_event(&sampled->buffer, &sampled->stores);
	perf_buffer_close(&sampled->buffer);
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

bool sample_run(const struct job *job, GError **error)
{
	struct sampler sampler = {
		.collector = {.take = take, .before_mapping = before_mapping},
		.frequency = job->request->frequency ?: DEFAULT_FREQUENCY,
		.pmu = pmu_of_host(),
	};

	if (sampler.frequency > MAX_SAMPLE_FREQUENCY)
		return fail(error, ERROR_USAGE, "--frequency can be at most %d",
			    MAX_SAMPLE_FREQUENCY);
	link_set_footer(job->link, "frequency", json_integer((json_int_t)sampler.frequency));
	if (job->request->allocations) {
		link_set_footer(job->link, "source", json_string("timer"));
		return translate_calls(job, sample_driver.name, sampler.frequency, error);
	}

	bool traced = collector_run(&sampler.collector, job, &sample_driver, error);

	set_footer(&sampler, job->link);
	return traced;
}
