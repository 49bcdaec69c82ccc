#include "proto/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define MAGIC 'T'

G_DEFINE_QUARK(tracerd_wire_failure, wire_failure)

static bool socket_failed(GError **error, int number)
{
	if (number == EPIPE || number == ECONNRESET)
		g_set_error(error, WIRE_FAILURE, WIRE_FAILURE_CLOSED, "the connection was closed");
	else
		g_set_error(error, WIRE_FAILURE, WIRE_FAILURE_IO, "the connection failed: %s",
			    g_strerror(number));
	return false;
}

static bool is_binary(unsigned type)
{
	return type == WIRE_DATA || type == WIRE_MEMORY;
}

/* Checks the length before anything is allocated for it. */
static bool begin_body(struct wire_reader *reader, GError **error)
{
	const uint8_t *header = reader->header;
	unsigned type = header[2] | header[3] << 8;
	size_t size = header[4] | header[5] << 8 | header[6] << 16 | (size_t)header[7] << 24;
	size_t limit = is_binary(type) ? WIRE_MAX_DATA : WIRE_MAX_CONTROL;

	if (header[0] != MAGIC)
		return fail(error, ERROR_USAGE, "the other end does not speak tracerd's protocol");
	if (header[1] != WIRE_VERSION)
		return fail(error, ERROR_USAGE,
			    "protocol version %u is not version %u: use a trace-attach and a "
			    "tracerd of the same release",
			    header[1], WIRE_VERSION);
	if (is_binary(type) && !reader->accept_data)
		return fail(error, ERROR_USAGE, "a client cannot send trace data");
	if (size > limit)
		return fail(error, ERROR_USAGE, "a message of %zu bytes is over the limit of %zu",
			    size, limit);
	if (size >= reader->capacity) {
		reader->capacity = size + 1;
		reader->buffer = g_realloc(reader->buffer, reader->capacity);
	}
	reader->message = (struct wire_message){.type = type, .data = reader->buffer, .size = size};
	return true;
}

static bool parse_body(struct wire_message *message, GError **error)
{
	json_error_t problem;

	if (is_binary(message->type))
		return true;
	message->body = json_loadb((const char *)message->data, message->size,
				   JSON_REJECT_DUPLICATES, &problem);
	return json_is_object(message->body) ||
	       fail(error, ERROR_USAGE, "a message of type %u is not a JSON object", message->type);
}

/* With no room for control messages, recv() discards any descriptors that were passed. */
static enum wire_status read_part(struct wire_reader *reader, int fd, uint8_t *part, size_t start,
				  size_t size, GError **error)
{
	while (reader->received < start + size) {
		size_t done = reader->received - start;
		ssize_t count = recv(fd, part + done, size - done, MSG_DONTWAIT);

		if (count < 0 && (errno == EAGAIN || errno == EINTR))
			return WIRE_AGAIN;
		if (count <= 0) {
			socket_failed(error, count ? errno : EPIPE);
			return WIRE_FAILED;
		}
		reader->received += count;
	}
	return WIRE_READY;
}

enum wire_status wire_read(struct wire_reader *reader, int fd, GError **error)
{
	enum wire_status status;

	g_clear_pointer(&reader->message.body, json_decref);
	if (reader->received < WIRE_HEADER_SIZE) {
		status = read_part(reader, fd, reader->header, 0, WIRE_HEADER_SIZE, error);
		if (status != WIRE_READY)
			return status;
		if (!begin_body(reader, error)) {
			reader->received = 0;
			return WIRE_FAILED;
		}
	}
	status = read_part(reader, fd, reader->buffer, WIRE_HEADER_SIZE, reader->message.size,
			   error);
	if (status != WIRE_READY)
		return status;
	reader->received = 0;
	return parse_body(&reader->message, error) ? WIRE_READY : WIRE_FAILED;
}

const struct wire_message *wire_receive(struct wire_reader *reader, int fd, int timeout_ms,
					GError **error)
{
	int64_t deadline = g_get_monotonic_time() / 1000 + timeout_ms;
	enum wire_status status;

	while ((status = wire_read(reader, fd, error)) == WIRE_AGAIN) {
		int left = timeout_ms < 0 ? -1 : MAX(deadline - g_get_monotonic_time() / 1000, 0);

		if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, left) == 0) {
			socket_failed(error, ETIMEDOUT);
			return NULL;
		}
	}
	return status == WIRE_READY ? &reader->message : NULL;
}

void wire_reader_clear(struct wire_reader *reader)
{
	json_decref(reader->message.body);
	g_free(reader->buffer);
	*reader = (struct wire_reader){0};
}

void wire_encode_header(uint8_t header[WIRE_HEADER_SIZE], enum wire_type type, size_t size)
{
	header[0] = MAGIC;
	header[1] = WIRE_VERSION;
	header[2] = type;
	header[3] = type >> 8;
	for (int i = 0; i < 4; i++)
		header[4 + i] = size >> 8 * i;
}

GBytes *wire_encode(enum wire_type type, const json_t *body, GError **error)
{
	g_autofree char *text = body ? json_dumps(body, JSON_COMPACT) : g_strdup("{}");
	size_t size = text ? strlen(text) : 0;

	if (size == 0 || size > WIRE_MAX_CONTROL) {
		fail(error, ERROR_FAILED, "a message of %zu bytes is over the limit of %zu", size,
		     WIRE_MAX_CONTROL);
		return NULL;
	}

	GByteArray *frame = g_byte_array_sized_new(WIRE_HEADER_SIZE + size);

	wire_encode_header(g_byte_array_set_size(frame, WIRE_HEADER_SIZE)->data, type, size);
	return g_byte_array_free_to_bytes(g_byte_array_append(frame, (uint8_t *)text, size));
}

bool wire_send(int fd, enum wire_type type, const json_t *body, GError **error)
{
	g_autoptr(GBytes) frame = wire_encode(type, body, error);
	size_t size;

	if (!frame)
		return false;
	for (const uint8_t *next = g_bytes_get_data(frame, &size); size > 0;) {
		ssize_t count = send(fd, next, size, MSG_NOSIGNAL);

		if (count >= 0) {
			next += count;
			size -= count;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
		} else if (errno != EINTR) {
			return socket_failed(error, errno);
		}
	}
	return true;
}
