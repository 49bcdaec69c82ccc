#include "tests/unit/support.h"

#include "common/cleanup.h"
#include "proto/request.h"
#include "proto/wire.h"

#include <sys/socket.h>

static int ends[2];
static struct wire_reader reader;

static int set_up(void **state G_GNUC_UNUSED)
{
	return socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	wire_reader_clear(&reader);
	close_fd(&ends[0]);
	close_fd(&ends[1]);
	return 0;
}

TEST(the_framing_is_fixed_and_may_arrive_byte_by_byte)
{
	static const char frame[] = "T\x01\x08\x00\x07\x00\x00\x00{\"a\":1}";
	g_autoptr(json_t) body = json_pack("{s:i}", "a", 1);
	g_autoptr(GBytes) encoded = wire_encode(WIRE_WARNING, body, NULL);

	assert_int_equal(g_bytes_get_size(encoded), sizeof(frame) - 1);
	assert_memory_equal(g_bytes_get_data(encoded, NULL), frame, sizeof(frame) - 1);
	for (size_t i = 0; i < sizeof(frame) - 1; i++) {
		assert_int_equal(wire_read(&reader, ends[1], NULL), WIRE_AGAIN);
		assert_int_equal(write(ends[0], frame + i, 1), 1);
	}
	assert_int_equal(wire_read(&reader, ends[1], NULL), WIRE_READY);
	assert_int_equal(reader.message.type, WIRE_WARNING);
	assert_true(json_equal(reader.message.body, body));
}

TEST(a_bad_header_is_refused_before_any_allocation)
{
	static const char *const cases[][2] = {
		{"GET / HT", "does not speak"},
		{"T\x02\x01\x00\x02\x00\x00\x00", "protocol version 2"},
		{"T\x01\x01\x00\x01\x00\x01\x00", "65537 bytes is over the limit"},
		{"T\x01\x07\x00\x01\x00\x00\x00", "cannot send trace data"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_int_equal(write(ends[0], cases[i][0], WIRE_HEADER_SIZE), WIRE_HEADER_SIZE);
		assert_int_equal(wire_read(&reader, ends[1], &error), WIRE_FAILED);
		assert_error(&error, cases[i][1]);
		assert_null(reader.buffer);
	}
}

TEST(a_hang_up_is_told_from_other_failures)
{
	g_autoptr(GError) reading = NULL;
	g_autoptr(GError) sending = NULL;

	close_fd(&ends[0]);
	assert_null(wire_receive(&reader, ends[1], -1, &reading));
	assert_true(g_error_matches(reading, WIRE_FAILURE, WIRE_FAILURE_CLOSED));
	assert_false(wire_send(ends[1], WIRE_STOP, NULL, &sending));
	assert_true(g_error_matches(sending, WIRE_FAILURE, WIRE_FAILURE_CLOSED));
}

TEST(a_request_ignores_what_it_does_not_know)
{
	g_autoptr(json_t) json = json_loads(
		"{\"pid\":7,\"mode\":\"step\",\"follow\":true,\"max_size\":9,\"future\":[]}", 0,
		NULL);
	struct request request;

	assert_true(request_from_json(json, &request, NULL));
	assert_int_equal(request.pid, 7);
	assert_int_equal(request.mode, MODE_STEP);
	assert_true(request.follow && !request.launched);
	assert_int_equal(request.max_size, 9);
	request_clear(&request);
}

TEST(a_bad_request_names_the_member)
{
	static const char *const cases[][2] = {
		{"{\"pid\":-1,\"mode\":\"step\"}", "pid"},
		{"{\"pid\":4294967303,\"mode\":\"step\"}", "pid"},
		{"{\"pid\":7,\"mode\":\"fast\"}", "mode"},
		{"{\"pid\":7,\"mode\":\"step\",\"follow\":1}", "follow"},
		{"{\"pid\":7,\"mode\":\"step\",\"frequency\":-1}", "frequency"},
		{"{\"pid\":7,\"mode\":\"step\",\"header\":[]}", "header"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(json_t) json = json_loads(cases[i][0], 0, NULL);
		struct request request;
		GError *error = NULL;

		assert_false(request_from_json(json, &request, &error));
		assert_error(&error, cases[i][1]);
	}
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CONNECTED(the_framing_is_fixed_and_may_arrive_byte_by_byte),
		CONNECTED(a_bad_header_is_refused_before_any_allocation),
		CONNECTED(a_hang_up_is_told_from_other_failures),
		cmocka_unit_test(a_request_ignores_what_it_does_not_know),
		cmocka_unit_test(a_bad_request_names_the_member),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
