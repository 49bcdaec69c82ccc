#include "daemon/server/monitor.h"

#include "common/cleanup.h"
#include "daemon/server/channel.h"
#include "daemon/server/status.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#define TICK_US 200000
#define STALL_TICKS (STALL_SECONDS * G_USEC_PER_SEC / TICK_US)
#define HEARTBEAT_INTERVAL_MS 500
#define NEVER INT64_MAX

enum {
	CLIENT,
	SERVER,
	SIGNALS,
	CONTROL,
	SOURCE_COUNT
};

struct monitor {
	struct outbox *outbox;
	struct wire_reader reader;
	struct pollfd sources[SOURCE_COUNT];
	int news_fd;
	pthread_t thread;
	_Atomic int64_t duration_end, limit_end;
	_Atomic enum stop_reason reason;
	atomic_bool news, finished;
	GError *error;

	atomic_bool watches_for_stall, awaits_answer;
	uint64_t messages_read, last_progress;
	unsigned stalled_ticks;

	GMutex lock;
	GCond changed;
	unsigned unanswered;
	json_t *answer;
};

static int64_t from_now(uint64_t nanoseconds)
{
	return g_get_monotonic_time() + (int64_t)(nanoseconds / 1000);
}

int monitor_descriptor(const struct monitor *monitor)
{
	return monitor->news_fd;
}

/* The flag spares the main thread a system call; the lock keeps it in step with the eventfd. */
void monitor_wake(struct monitor *monitor)
{
	g_mutex_lock(&monitor->lock);
	monitor->news = true;
	eventfd_write(monitor->news_fd, 1);
	g_cond_broadcast(&monitor->changed);
	g_mutex_unlock(&monitor->lock);
}

bool monitor_take_news(struct monitor *monitor)
{
	eventfd_t count;

	if (!monitor->news)
		return false;
	g_mutex_lock(&monitor->lock);
	monitor->news = false;
	eventfd_read(monitor->news_fd, &count);
	g_mutex_unlock(&monitor->lock);
	return true;
}

void monitor_stop(struct monitor *monitor, enum stop_reason reason)
{
	enum stop_reason none = STOP_NONE;

	if (reason >= STOP_HANGUP)
		monitor->outbox->impatient = true;
	if (atomic_compare_exchange_strong(&monitor->reason, &none, reason)) {
		outbox_hurry(monitor->outbox);
		monitor_wake(monitor);
	}
}

enum stop_reason monitor_reason(const struct monitor *monitor)
{
	return monitor->reason;
}

void monitor_set_duration(struct monitor *monitor, uint64_t duration_ns)
{
	monitor->duration_end = from_now(duration_ns);
	eventfd_write(monitor->sources[CONTROL].fd, 1);
}

void monitor_watch_for_stall(struct monitor *monitor)
{
	monitor->watches_for_stall = true;
	outbox_message(monitor->outbox, WIRE_HEARTBEAT,
		       json_pack("{s:i}", "interval_ms", HEARTBEAT_INTERVAL_MS), NULL);
}

json_t *monitor_ask(struct monitor *monitor, json_t *question, GError **error)
{
	g_mutex_lock(&monitor->lock);
	monitor->unanswered++;
	g_mutex_unlock(&monitor->lock);
	if (!outbox_message(monitor->outbox, WIRE_QUESTION, question, error))
		return NULL;
	g_mutex_lock(&monitor->lock);
	monitor->awaits_answer = true;
	while (!monitor->answer && !monitor->reason)
		g_cond_wait(&monitor->changed, &monitor->lock);
	monitor->awaits_answer = false;

	json_t *answer = g_steal_pointer(&monitor->answer);

	g_mutex_unlock(&monitor->lock);
	return answer;
}

static bool accept_answer(struct monitor *monitor, const json_t *answer)
{
	g_mutex_lock(&monitor->lock);

	bool expected = monitor->unanswered > 0;

	/* After a stop nobody waits, so a late answer could pass for that of the next question. */
	if (expected && !monitor->reason)
		monitor->answer = json_deep_copy(answer);
	monitor->unanswered -= expected;
	g_cond_broadcast(&monitor->changed);
	g_mutex_unlock(&monitor->lock);
	return expected;
}

static void read_client(struct monitor *monitor)
{
	const struct wire_message *message = &monitor->reader.message;
	g_autoptr(GError) error = NULL;
	enum wire_status status = wire_read(&monitor->reader, monitor->outbox->socket, &error);

	monitor->messages_read += status == WIRE_READY;
	if (status == WIRE_READY && message->type == WIRE_STOP)
		monitor_stop(monitor, STOP_ASKED);
	else if (status == WIRE_READY && message->type != WIRE_HEARTBEAT &&
		 (message->type != WIRE_ANSWER || !accept_answer(monitor, message->body)))
		fail(&error, ERROR_USAGE, "the client sent an unexpected message of type %u",
		     message->type);
	if (!error)
		return;
	monitor->sources[CLIENT].fd = -1;
	if (!g_error_matches(error, WIRE_FAILURE, WIRE_FAILURE_CLOSED))
		monitor->error = g_steal_pointer(&error);
	monitor_stop(monitor, STOP_HANGUP);
}

static void read_signal(struct monitor *monitor)
{
	struct signalfd_siginfo signal;

	if (read(monitor->sources[SIGNALS].fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	monitor_stop(monitor,
		     signal.ssi_signo == SIGNAL_MEMORY_LIMIT && monitor->sources[SERVER].fd >= 0
			     ? STOP_MEMORY_LIMIT
			     : STOP_SHUTDOWN);
}

static void handle_sources(struct monitor *monitor)
{
	eventfd_t count;

	if (monitor->sources[CLIENT].revents)
		read_client(monitor);
	if (monitor->sources[SIGNALS].revents)
		read_signal(monitor);
	if (monitor->sources[CONTROL].revents)
		eventfd_read(monitor->sources[CONTROL].fd, &count);
	if (monitor->sources[SERVER].revents) {
		monitor->sources[SERVER].fd = -1;
		monitor_stop(monitor, STOP_SHUTDOWN);
	}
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
	if (monitor->sources[SERVER].fd >= 0) {
		struct packet usage = {
			.type = PACKET_USAGE,
			.bytes = monitor->outbox->data_bytes,
			.amount = own_resident_bytes(),
		};

		channel_send(monitor->sources[SERVER].fd, &usage, -1);
	}
	monitor_wake(monitor);
}

static void expire(struct monitor *monitor, _Atomic int64_t *end, int64_t now,
		   enum stop_reason reason)
{
	if (now >= *end) {
		*end = NEVER;
		monitor_stop(monitor, reason);
	}
}

static void *watch(void *context)
{
	struct monitor *monitor = context;
	int64_t now = g_get_monotonic_time(), next_tick = now + TICK_US;

	while (!monitor->finished) {
		int64_t wait = MIN(next_tick, MIN(monitor->duration_end, monitor->limit_end)) - now;

		if (poll(monitor->sources, SOURCE_COUNT, MAX(wait + 999, 0) / 1000) > 0)
			handle_sources(monitor);
		now = g_get_monotonic_time();
		expire(monitor, &monitor->duration_end, now, STOP_DURATION);
		expire(monitor, &monitor->limit_end, now, STOP_TIME_LIMIT);
		if (now >= next_tick) {
			next_tick = now + TICK_US;
			tick(monitor);
		}
	}
	return NULL;
}

static void monitor_free(struct monitor *monitor)
{
	close_fd(&monitor->news_fd);
	close_fd(&monitor->sources[SIGNALS].fd);
	close_fd(&monitor->sources[CONTROL].fd);
	wire_reader_clear(&monitor->reader);
	json_decref(monitor->answer);
	g_clear_error(&monitor->error);
	g_mutex_clear(&monitor->lock);
	g_cond_clear(&monitor->changed);
	g_free(monitor);
}

struct monitor *monitor_start(struct outbox *outbox, int channel, uint64_t time_limit_ns,
			      GError **error)
{
	struct monitor *monitor = g_new0(struct monitor, 1);
	struct pollfd *sources = monitor->sources;
	sigset_t signals;

	stop_signals(&signals);
	g_mutex_init(&monitor->lock);
	g_cond_init(&monitor->changed);
	monitor->outbox = outbox;
	monitor->duration_end = NEVER;
	monitor->limit_end = from_now(time_limit_ns);
	monitor->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sources[CLIENT] = (struct pollfd){outbox->socket, POLLIN, 0};
	/* Only its hang-up: replies are the main thread's. */
	sources[SERVER] = (struct pollfd){channel, 0, 0};
	sources[SIGNALS] =
		(struct pollfd){signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0};
	sources[CONTROL] = (struct pollfd){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), POLLIN, 0};
	if (monitor->news_fd >= 0 && sources[SIGNALS].fd >= 0 && sources[CONTROL].fd >= 0) {
		errno = pthread_create(&monitor->thread, NULL, watch, monitor);
		if (errno == 0)
			return monitor;
	}
	fail_errno(error, "cannot start the worker's monitor");
	monitor_free(monitor);
	return NULL;
}

void monitor_finish(struct monitor *monitor, GError **error)
{
	monitor->finished = true;
	eventfd_write(monitor->sources[CONTROL].fd, 1);
	pthread_join(monitor->thread, NULL);
	if (!*error)
		*error = g_steal_pointer(&monitor->error);
	monitor_free(monitor);
}
