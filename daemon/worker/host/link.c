#include "daemon/worker/host/link.h"

#include "common/cleanup.h"
#include "common/escape.h"
#include "common/quantity.h"
#include "daemon/worker/host/clock.h"
#include "daemon/worker/host/monitor.h"

#define PROGRESS_INTERVAL_US 150000
#define HEARTBEAT_INTERVAL_MS 500

struct link {
	const struct request *request;
	struct outbox *outbox;
	struct monitor monitor;
	struct writer *writer;
	struct clock_reading start;
	int64_t attached_at, progress_at;
	uint64_t time_limit_ns;
	pid_t client;
	bool started;
	enum stop_reason reason; /* as the engine was told; it may have finished before it asked */
	json_t *footer;
	GError *error;
};

static const char *const reason_names[] = {
	[STOP_NONE] = "exit",
	[STOP_ASKED] = "stop",
	[STOP_DURATION] = "duration",
	[STOP_SIZE] = "size",
	[STOP_STALLED] = "stalled",
	[STOP_FAILED] = "error",
	[STOP_HANGUP] = "hangup",
	[STOP_TIME_LIMIT] = "time-limit",
	[STOP_MEMORY_LIMIT] = "memory-limit",
	[STOP_SHUTDOWN] = "shutdown",
};

static bool send_chunk(void *context, const void *bytes, size_t size, GError **error)
{
	struct link *link = context;
	bool sent = outbox_bytes(link->outbox, WIRE_DATA, bytes, size, error);

	/* The writer may be full now, and the engine asleep. */
	if (link->request->max_size || !sent)
		monitor_wake(&link->monitor);
	return sent;
}

struct link *link_new(struct outbox *outbox, const struct rights *rights,
		      const struct request *request, GError **error)
{
	struct link *link = g_new(struct link, 1);

	*link = (struct link){
		.request = request,
		.outbox = outbox,
		.start = clock_read(),
		.attached_at = g_get_monotonic_time(),
		.time_limit_ns = rights->trace_time_ns,
		.client = rights->peer.pid,
	};
	if (!monitor_start(&link->monitor, outbox, rights, error)) {
		monitor_finish(&link->monitor, error);
		g_free(link);
		return NULL;
	}
	link->writer = writer_new(send_chunk, link);
	link->footer = json_object();
	link->monitor.is_patient = request->wait_for_reader;
	link->monitor.watches_for_stall = !request->launched && !request->wait_for_reader;
	if (link->monitor.watches_for_stall)
		outbox_message(outbox, WIRE_HEARTBEAT,
			       PACK(heartbeat_request, HEARTBEAT_INTERVAL_MS), NULL);
	return link;
}

struct writer *link_writer(const struct link *link)
{
	return link->writer;
}

int link_descriptor(const struct link *link)
{
	return link->monitor.news_fd;
}

static struct progress progress_of(const struct link *link)
{
	struct writer_totals totals = writer_totals(link->writer);

	return (struct progress){.instructions = totals.instructions,
				 .lost = totals.lost,
				 .threads = totals.threads,
				 .bytes = link->outbox->data_bytes,
				 .elapsed_ns = (g_get_monotonic_time() - link->attached_at) * 1000};
}

static void offer_progress(struct link *link)
{
	int64_t now = g_get_monotonic_time();

	if (now - link->progress_at >= PROGRESS_INTERVAL_US) {
		struct progress progress = progress_of(link);

		link->progress_at = now;
		outbox_offer(link->outbox, WIRE_PROGRESS,
			     message_pack(progress_schema(), &progress));
	}
}

bool link_should_stop(struct link *link)
{
	if (monitor_take_news(&link->monitor) && link->started)
		offer_progress(link);
	if (link->outbox->broken)
		monitor_stop(&link->monitor, STOP_HANGUP);
	else if (link->started && writer_failed(link->writer))
		monitor_stop(&link->monitor, STOP_FAILED);
	else if (link->started && writer_is_full(link->writer))
		monitor_stop(&link->monitor, STOP_SIZE);
	link->reason = link->monitor.reason;
	return link->reason != STOP_NONE;
}

void link_give_notice(struct link *link)
{
	link->monitor.gives_notice = true;
}

bool link_is_about_to_stop(const struct link *link)
{
	return link->monitor.announced != STOP_NONE;
}

void link_stop_now(struct link *link)
{
	monitor_stop(&link->monitor, link->monitor.announced);
}

void link_hurry(struct link *link)
{
	outbox_hurry(link->outbox);
}

void link_attached(struct link *link)
{
	link->attached_at = g_get_monotonic_time();
	if (link->request->duration_ns)
		monitor_set_timer(&link->monitor, SOURCE_DURATION, link->request->duration_ns);
	outbox_message(link->outbox, WIRE_ATTACHED, NULL, NULL);
}

void link_start_trace(struct link *link, const char *engine)
{
	const struct request *request = link->request;
	g_autoptr(json_t) header = json_pack("{s:s, s:s, s:i, s:s}", "engine", engine, "mode",
					     trace_mode_name(request->mode), "pid", request->pid,
					     "architecture", TRACE_ARCHITECTURE);
	struct writer_clock clock = clock_calibrate(&link->start);

	json_object_update_missing(header, request->header);
	link_set_footer(link, "engine", json_string(engine));
	writer_start(link->writer, header, &clock);
	if (request->max_size)
		writer_limit_size(link->writer, request->max_size);
	link->started = true;
}

static uint64_t cpu_time_us(pid_t pid)
{
	struct timespec time = {0};
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) == 0)
		clock_gettime(clock, &time);
	return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

uint64_t link_cpu_time_us(const struct link *link)
{
	return cpu_time_us(0) + (link->client > 0 ? cpu_time_us(link->client) : 0);
}

uint64_t link_bytes_sent(const struct link *link)
{
	return link->outbox->data_bytes;
}

void link_set_footer(struct link *link, const char *name, json_t *value)
{
	json_object_set_new(link->footer, name, value);
}

void link_warn(struct link *link, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	outbox_message(link->outbox, WIRE_WARNING, PACK(warning, text), NULL);
}

static void stop_for(struct link *link, const struct schema *schema, const GError *cause)
{
	if (!link->error && !link->outbox->broken)
		fail(&link->error, ERROR_FAILED, "cannot exchange \"%s\" with the client: %s",
		     schema->name, cause->message);
	monitor_stop(&link->monitor, link->error ? STOP_FAILED : STOP_HANGUP);
}

static json_t *enclose(const struct schema *schema, const void *message)
{
	g_autoptr(json_t) body = message_pack(schema, message);

	return PACK(envelope, schema->name, body);
}

void link_tell(struct link *link, const struct schema *schema, const void *notice)
{
	g_autoptr(GError) error = NULL;

	if (!outbox_message(link->outbox, WIRE_NOTICE, enclose(schema, notice), &error))
		stop_for(link, schema, error);
}

static void *exchange(struct link *link, const struct schema *schema, json_t *question,
		      struct message_bytes memory, const struct schema *answer_schema)
{
	g_autoptr(GError) error = NULL;
	/* After a stop too: the client may record something, though nobody waits for its answer. */
	g_autoptr(json_t) body = monitor_ask(&link->monitor, question, memory, &error);
	void *answer = body ? message_unpack(answer_schema, body, &error) : NULL;

	if (error)
		stop_for(link, schema, error);
	if (!answer)
		link->reason = link->monitor.reason;
	return answer;
}

void *link_ask(struct link *link, const struct schema *schema, const void *question,
	       const struct schema *answer_schema)
{
	return exchange(link, schema, enclose(schema, question), (struct message_bytes){0},
			answer_schema);
}

struct census_answer *link_send_memory(struct link *link, struct message_bytes memory)
{
	return exchange(link, census_question_schema(), NULL, memory, census_answer_schema());
}

static void explain_early_end(struct link *link)
{
	g_autofree char *limit = format_duration(link->time_limit_ns);

	if (link->reason == STOP_STALLED)
		link_warn(link,
			  "the trace ended early to let the job run on: trace-attach or its reader "
			  "stalled for %d s (--wait-for-reader holds the job instead)",
			  STALL_SECONDS);
	if (link->reason == STOP_TIME_LIMIT)
		link_warn(link, "the trace ended at the administrator's limit of %s (trace_time)",
			  limit);
	if (link->reason == STOP_MEMORY_LIMIT)
		link_warn(link, "the trace ended at the administrator's limit on memory");
	if (link->reason == STOP_SHUTDOWN)
		link_warn(link, "the trace ended early, because tracerd was told to stop");
}

struct progress link_finish(struct link *link, GError **failure)
{
	if (!*failure)
		*failure = g_steal_pointer(&link->error);
	if (*failure)
		link_set_footer(link, "error", json_text((*failure)->message));
	if (!json_object_get(link->footer, "end"))
		link_set_footer(link, "end",
				json_string(reason_names[*failure ? STOP_FAILED : link->reason]));
	if (link->started)
		writer_finish(link->writer, link->footer,
			      *failure || link->reason == STOP_HANGUP ? NULL : failure);
	explain_early_end(link);

	struct progress summary = progress_of(link);

	summary.footer = link->footer;
	summary.end = json_string_value(json_object_get(link->footer, "end"));
	writer_free(link->writer);
	monitor_finish(&link->monitor, failure);
	g_clear_error(&link->error);
	g_free(link);
	return summary;
}
