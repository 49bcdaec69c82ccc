/* Any bytes on a connection. A request that is accepted must survive being sent again. */
#include "proto/wire.h"

#include "common/cleanup.h"
#include "proto/request.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static void check_request(const json_t *body)
{
	struct request first, second;

	if (!request_from_json(body, &first, NULL))
		return;
	g_assert(first.pid > 0 && first.mode < MODE_COUNT && json_is_object(first.header));

	g_autoptr(json_t) sent = request_to_json(&first);

	g_assert(request_from_json(sent, &second, NULL));

	g_autoptr(json_t) again = request_to_json(&second);

	g_assert(json_equal(sent, again));
	request_clear(&first);
	request_clear(&second);
}

/* All else that a worker takes from a client. */
static void check_answers(json_t *body)
{
	static schema_of *const schemas[] = {code_answer_schema, bytes_answer_schema,
					     watches_answer_schema, frames_answer_schema,
					     crash_answer_schema};

	for (size_t i = 0; i < G_N_ELEMENTS(schemas); i++)
		message_free(message_unpack(schemas[i](), body, NULL));
}

static enum wire_status read_all(struct wire_reader *reader, int fd)
{
	enum wire_status status;

	while ((status = wire_read(reader, fd, NULL)) == WIRE_READY) {
		if (reader->message.type == WIRE_DATA) {
			g_assert(reader->accept_data);
		} else {
			g_assert(reader->message.size <= WIRE_MAX_CONTROL);
			check_request(reader->message.body);
			check_answers(reader->message.body);
		}
	}
	return status;
}

/* The first byte says which end reads, and in what pieces the rest arrives. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int ends[2];

	if (size == 0)
		return 0;
	g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

	struct wire_reader reader = {.accept_data = data[0] & 1};
	size_t piece = data[0] / 2 + 1;

	for (size_t at = 1; at < size; at += piece) {
		g_assert(write(ends[0], data + at, MIN(piece, size - at)) > 0);
		if (read_all(&reader, ends[1]) == WIRE_FAILED)
			break;
	}
	g_assert(reader.accept_data || reader.capacity <= WIRE_MAX_CONTROL + 1);
	wire_reader_clear(&reader);
	close(ends[0]);
	close(ends[1]);
	return 0;
}
