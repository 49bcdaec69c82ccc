#include "daemon/server/output.h"

#include "common/cleanup.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

/* Far more than the rings and chunks that are in flight when a trace stops. */
#define MAX_BACKLOG ((size_t)256 << 20)
#define DRAIN_POLL_MS 100
#define STALL_LIMIT_US (2 * G_USEC_PER_SEC)
#define DRAIN_LIMIT_US (10 * G_USEC_PER_SEC)

void stop_signals(sigset_t *signals)
{
	sigfillset(signals);
	sigdelset(signals, SIGCHLD);
	sigdelset(signals, SIGCONT);
	sigdelset(signals, SIGURG);
	sigdelset(signals, SIGWINCH);
}

bool output_init(struct output *output, int socket, GError **error)
{
	*output = (struct output){.socket = socket, .alarm = eventfd(0, EFD_CLOEXEC)};
	g_mutex_init(&output->lock);
	output->backlog = g_byte_array_new();
	return output->alarm >= 0 || fail_errno(error, "cannot create an eventfd");
}

void output_clear(struct output *output)
{
	close_fd(&output->alarm);
	g_mutex_clear(&output->lock);
	g_byte_array_unref(output->backlog);
}

static size_t send_some(struct output *output, const uint8_t *bytes, size_t size)
{
	ssize_t sent = send(output->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		output->broken = true;
	return MAX(sent, 0);
}

static void put(struct output *output, const uint8_t *bytes, size_t size)
{
	while (size > 0 && output->backlog->len == 0 && !output->broken) {
		struct pollfd events[] = {{output->socket, POLLOUT, 0}, {output->alarm, POLLIN, 0}};
		size_t sent = send_some(output, bytes, size);

		bytes += sent;
		size -= sent;
		if (size == 0 || output->hurried)
			break;
		poll(events, G_N_ELEMENTS(events), -1);
	}
	if (output->backlog->len + size > MAX_BACKLOG)
		output->broken = true;
	if (!output->broken)
		g_byte_array_append(output->backlog, bytes, size);
}

static bool check_whole(const struct output *output, GError **error)
{
	return !output->broken || fail(error, ERROR_FAILED, "the client has stopped reading");
}

bool output_message(struct output *output, enum wire_type type, json_t *body, GError **error)
{
	g_autoptr(json_t) owned = body;
	g_autoptr(GBytes) frame = wire_encode(type, owned, error);

	if (!frame)
		return false;
	g_mutex_lock(&output->lock);
	put(output, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
	g_mutex_unlock(&output->lock);
	return check_whole(output, error);
}

bool output_data(struct output *output, const void *bytes, size_t size, GError **error)
{
	uint8_t header[WIRE_HEADER_SIZE];

	if (size > WIRE_MAX_DATA)
		return fail(error, ERROR_FAILED, "a chunk of %zu bytes is too large to send", size);
	wire_encode_header(header, WIRE_DATA, size);
	g_mutex_lock(&output->lock);
	put(output, header, sizeof(header));
	put(output, bytes, size);
	g_mutex_unlock(&output->lock);
	output->data_bytes += size;
	return check_whole(output, error);
}

void output_offer(struct output *output, enum wire_type type, json_t *body)
{
	g_autoptr(json_t) owned = body;
	g_autoptr(GBytes) frame = wire_encode(type, owned, NULL);

	if (!frame || !g_mutex_trylock(&output->lock))
		return;
	/* A writable Unix socket has three quarters of its buffer free. */
	if (poll(&(struct pollfd){output->socket, POLLOUT, 0}, 1, 0) > 0)
		put(output, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
	g_mutex_unlock(&output->lock);
}

void output_hurry(struct output *output)
{
	output->hurried = true;
	eventfd_write(output->alarm, 1);
}

void output_drain(struct output *output)
{
	int64_t last_progress = g_get_monotonic_time(), deadline = INT64_MAX;
	sigset_t signals;

	stop_signals(&signals);
	for (size_t done = 0; done < output->backlog->len && !output->broken;) {
		size_t sent = send_some(output, output->backlog->data + done,
					output->backlog->len - done);
		int64_t now = g_get_monotonic_time();

		done += sent;
		if (sent)
			last_progress = now;
		else
			poll(&(struct pollfd){output->socket, POLLOUT, 0}, 1, DRAIN_POLL_MS);
		if (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
			output->impatient = true;
		if (output->impatient) {
			deadline = MIN(deadline, now + DRAIN_LIMIT_US);
			output->broken |= now > MIN(deadline, last_progress + STALL_LIMIT_US);
		}
	}
	g_byte_array_set_size(output->backlog, 0);
}
