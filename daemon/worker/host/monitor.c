#include "daemon/worker/host/monitor.h"

#include "common/cleanup.h"
#include "common/proc/status.h"
#include "daemon/common/channel.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#define NS_PER_SECOND 1000000000
#define TICK_NS 200000000
#define STALL_TICKS (STALL_SECONDS * (NS_PER_SECOND / TICK_NS))

void monitor_set_timer(struct monitor *monitor, enum source timer, uint64_t nanoseconds)
{
	struct itimerspec time = {
		.it_value = {nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND},
		.it_interval.tv_nsec = timer == SOURCE_TICK ? TICK_NS : 0};

	timerfd_settime(monitor->sources[timer].fd, 0, &time, NULL);
}

/* The flag spares the main thread a system call. Only whoever raises it writes to the eventfd. */
void monitor_wake(struct monitor *monitor)
{
	if (!atomic_exchange(&monitor->news, true))
		eventfd_write(monitor->news_fd, 1);
}

bool monitor_take_news(struct monitor *monitor)
{
	return monitor->news && eventfd_read(monitor->news_fd, &(eventfd_t){0}) == 0 &&
	       atomic_exchange(&monitor->news, false);
}

void monitor_stop(struct monitor *monitor, enum stop_reason reason)
{
	enum stop_reason none = STOP_NONE;

	if (reason >= STOP_HANGUP)
		monitor->outbox->impatient = true;
	if (atomic_compare_exchange_strong(&monitor->reason, &none, reason)) {
		outbox_hurry(monitor->outbox);
		g_async_queue_push(monitor->answers, json_null());
		monitor_wake(monitor);
	}
}

static void announce_stop(struct monitor *monitor, enum stop_reason reason)
{
	if (!monitor->gives_notice)
		monitor_stop(monitor, reason);
	else if (!monitor->announced)
		monitor->announced = reason;
	monitor_wake(monitor);
}

json_t *monitor_ask(struct monitor *monitor, json_t *question, struct message_bytes memory,
		    GError **error)
{
	monitor->unanswered++;

	bool is_sent = question ? outbox_message(monitor->outbox, WIRE_QUESTION, question, error)
				: outbox_bytes(monitor->outbox, WIRE_MEMORY, memory.data,
					       memory.size, error);

	/* After a stop nobody waits, so a late answer could pass for that of the next question. */
	if (!is_sent || monitor->reason)
		return NULL;
	monitor->awaits_answer = true;

	json_t *answer = g_async_queue_pop(monitor->answers);

	monitor->awaits_answer = false;
	return json_is_null(answer) ? NULL : answer;
}

static void read_client(struct monitor *monitor)
{
	const struct wire_message *message = &monitor->reader.message;
	g_autoptr(GError) error = NULL;
	enum wire_status status = wire_read(&monitor->reader, monitor->outbox->socket, &error);

	monitor->messages_read += status == WIRE_READY;
	if (status == WIRE_READY && message->type == WIRE_STOP)
		announce_stop(monitor, STOP_ASKED);
	else if (status == WIRE_READY && message->type == WIRE_ANSWER && monitor->unanswered-- > 0)
		g_async_queue_push(monitor->answers, json_deep_copy(message->body));
	else if (status == WIRE_READY && message->type != WIRE_HEARTBEAT)
		fail(&error, ERROR_USAGE, "the client sent an unexpected message of type %u",
		     message->type);
	if (!error)
		return;
	monitor->sources[SOURCE_CLIENT].fd = -1;
	if (!g_error_matches(error, WIRE_FAILURE, WIRE_FAILURE_CLOSED))
		monitor->error = g_steal_pointer(&error);
	monitor_stop(monitor, STOP_HANGUP);
}

static void read_signal(struct monitor *monitor)
{
	struct signalfd_siginfo signal;

	if (read(monitor->sources[SOURCE_SIGNALS].fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	monitor_stop(monitor, signal.ssi_signo == SIGNAL_MEMORY_LIMIT &&
					      monitor->sources[SOURCE_SERVER].fd >= 0
				      ? STOP_MEMORY_LIMIT
				      : STOP_SHUTDOWN);
}

/* It counts ticks, not time, so that a job that is suspended along with us has not stalled. */
static void check_for_stall(struct monitor *monitor)
{
	uint64_t progress = monitor->messages_read + monitor->outbox->waits_ended;
	bool is_waiting = monitor->outbox->is_waiting || monitor->awaits_answer;

	if (!is_waiting || progress != monitor->last_progress)
		monitor->stalled_ticks = 0;
	else if (++monitor->stalled_ticks >= STALL_TICKS)
		monitor_stop(monitor, STOP_STALLED);
	monitor->last_progress = progress;
}

static void tick(struct monitor *monitor)
{
	if (monitor->watches_for_stall)
		check_for_stall(monitor);
	if (monitor->announced && !monitor->is_patient && ++monitor->announced_ticks >= STALL_TICKS)
		monitor_stop(monitor, monitor->announced);
	if (monitor->sources[SOURCE_SERVER].fd >= 0) {
		struct packet usage = {
			.type = PACKET_USAGE,
			.bytes = monitor->outbox->data_bytes,
			.amount = own_resident_bytes(),
		};

		channel_send(monitor->sources[SOURCE_SERVER].fd, &usage, -1);
	}
	monitor_wake(monitor);
}

static bool has_expired(const struct pollfd *timer)
{
	return timer->revents && read(timer->fd, &(uint64_t){0}, sizeof(uint64_t)) > 0;
}

static void *watch(void *context)
{
	struct monitor *monitor = context;
	struct pollfd *sources = monitor->sources;

	while (TEMP_FAILURE_RETRY(poll(sources, SOURCE_COUNT, -1)) > 0 && !monitor->finished) {
		if (sources[SOURCE_CLIENT].revents)
			read_client(monitor);
		if (sources[SOURCE_SIGNALS].revents)
			read_signal(monitor);
		if (sources[SOURCE_SERVER].revents) {
			sources[SOURCE_SERVER].fd = -1;
			monitor_stop(monitor, STOP_SHUTDOWN);
		}
		if (has_expired(&sources[SOURCE_DURATION]))
			announce_stop(monitor, STOP_DURATION);
		if (has_expired(&sources[SOURCE_TIME_LIMIT]))
			monitor_stop(monitor, STOP_TIME_LIMIT);
		if (has_expired(&sources[SOURCE_TICK]))
			tick(monitor);
	}
	/* With nobody to watch, the target could be held for ever. */
	monitor_stop(monitor, STOP_FAILED);
	return NULL;
}

bool monitor_start(struct monitor *monitor, struct outbox *outbox, const struct rights *rights,
		   GError **error)
{
	sigset_t signals;

	stop_signals(&signals);
	*monitor = (struct monitor){
		.outbox = outbox,
		.sources[SOURCE_CLIENT] = {outbox->socket, POLLIN, 0},
		/* Only its hang-up: replies are the main thread's. */
		.sources[SOURCE_SERVER] = {rights->channel, 0, 0},
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.answers = g_async_queue_new_full((GDestroyNotify)json_decref),
	};

	bool is_ready = monitor->news_fd >= 0;

	for (enum source source = SOURCE_SIGNALS; source < SOURCE_COUNT; source++) {
		int fd = source == SOURCE_SIGNALS
				 ? signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)
				 : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

		monitor->sources[source] = (struct pollfd){fd, POLLIN, 0};
		is_ready &= fd >= 0;
	}
	if (!is_ready)
		return fail_errno(error, "cannot start the worker's monitor");
	monitor_set_timer(monitor, SOURCE_TICK, TICK_NS);
	monitor_set_timer(monitor, SOURCE_TIME_LIMIT, rights->trace_time_ns);
	monitor->thread = g_thread_try_new("monitor", watch, monitor, error);
	return monitor->thread;
}

void monitor_finish(struct monitor *monitor, GError **error)
{
	monitor->finished = true;
	monitor_set_timer(monitor, SOURCE_TICK, 1);
	g_clear_pointer(&monitor->thread, g_thread_join);
	if (!*error)
		*error = g_steal_pointer(&monitor->error);
	g_clear_error(&monitor->error);
	close_fd(&monitor->news_fd);
	for (enum source source = SOURCE_SIGNALS; source < SOURCE_COUNT; source++)
		close_fd(&monitor->sources[source].fd);
	wire_reader_clear(&monitor->reader);
	g_async_queue_unref(monitor->answers);
}
