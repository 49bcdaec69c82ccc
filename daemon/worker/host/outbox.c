#include "daemon/worker/host/outbox.h"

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

bool outbox_init(struct outbox *outbox, int socket, GError **error)
{
	*outbox = (struct outbox){.socket = socket, .alarm = eventfd(0, EFD_CLOEXEC)};
	g_mutex_init(&outbox->lock);
	outbox->backlog = g_byte_array_new();
	return outbox->alarm >= 0 || fail_errno(error, "cannot create an eventfd");
}

static size_t send_some(struct outbox *outbox, const uint8_t *bytes, size_t size)
{
	ssize_t sent = send(outbox->socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		outbox->broken = true;
	return MAX(sent, 0);
}

static void put(struct outbox *outbox, const uint8_t *bytes, size_t size)
{
	while (size > 0 && outbox->backlog->len == 0 && !outbox->broken) {
		struct pollfd events[] = {{outbox->socket, POLLOUT, 0}, {outbox->alarm, POLLIN, 0}};
		size_t sent = send_some(outbox, bytes, size);

		bytes += sent;
		size -= sent;
		if (size == 0 || outbox->hurried)
			break;
		outbox->is_waiting = true;
		poll(events, G_N_ELEMENTS(events), -1);
		outbox->is_waiting = false;
		outbox->waits_ended++;
	}
	if (outbox->backlog->len + size > MAX_BACKLOG)
		outbox->broken = true;
	if (!outbox->broken)
		g_byte_array_append(outbox->backlog, bytes, size);
}

static bool check_whole(const struct outbox *outbox, GError **error)
{
	return !outbox->broken || fail(error, ERROR_FAILED, "the client has stopped reading");
}

bool outbox_message(struct outbox *outbox, enum wire_type type, json_t *body, GError **error)
{
	g_autoptr(json_t) owned = body;
	g_autoptr(GBytes) frame = wire_encode(type, owned, error);

	if (!frame)
		return false;
	g_mutex_lock(&outbox->lock);
	put(outbox, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
	g_mutex_unlock(&outbox->lock);
	return check_whole(outbox, error);
}

bool outbox_bytes(struct outbox *outbox, enum wire_type type, const void *bytes, size_t size,
		  GError **error)
{
	uint8_t header[WIRE_HEADER_SIZE];

	if (size > WIRE_MAX_DATA)
		return fail(error, ERROR_FAILED, "a chunk of %zu bytes is too large to send", size);
	wire_encode_header(header, type, size);
	g_mutex_lock(&outbox->lock);
	put(outbox, header, sizeof(header));
	put(outbox, bytes, size);
	g_mutex_unlock(&outbox->lock);
	outbox->data_bytes += type == WIRE_DATA ? size : 0;
	return check_whole(outbox, error);
}

void outbox_offer(struct outbox *outbox, enum wire_type type, json_t *body)
{
	g_autoptr(json_t) owned = body;
	g_autoptr(GBytes) frame = wire_encode(type, owned, NULL);

	if (!frame || !g_mutex_trylock(&outbox->lock))
		return;
	/* A writable Unix socket has three quarters of its buffer free. */
	if (poll(&(struct pollfd){outbox->socket, POLLOUT, 0}, 1, 0) > 0)
		put(outbox, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
	g_mutex_unlock(&outbox->lock);
}

void outbox_hurry(struct outbox *outbox)
{
	outbox->hurried = true;
	eventfd_write(outbox->alarm, 1);
}

void outbox_drain(struct outbox *outbox)
{
	int64_t last_progress = g_get_monotonic_time(), deadline = INT64_MAX;
	sigset_t signals;

	stop_signals(&signals);
	for (size_t done = 0; done < outbox->backlog->len && !outbox->broken;) {
		size_t sent = send_some(outbox, outbox->backlog->data + done,
					outbox->backlog->len - done);
		int64_t now = g_get_monotonic_time();

		done += sent;
		if (sent)
			last_progress = now;
		else
			poll(&(struct pollfd){outbox->socket, POLLOUT, 0}, 1, DRAIN_POLL_MS);
		if (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
			outbox->impatient = true;
		if (outbox->impatient) {
			deadline = MIN(deadline, now + DRAIN_LIMIT_US);
			outbox->broken |= now > MIN(deadline, last_progress + STALL_LIMIT_US);
		}
	}
	g_byte_array_set_size(outbox->backlog, 0);
}
