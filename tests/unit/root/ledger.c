#include "tests/unit/support.h"

#include "daemon/root/server.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct server server;

static int set_up(void **state G_GNUC_UNUSED)
{
	server = (struct server){.config = config_defaults(), .ledger = ledger_new(NULL)};
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	ledger_free(server.ledger);
	return 0;
}

static struct session *connect_as(uid_t uid, GError **error)
{
	const struct peer peer = {.uid = uid, .administrator = uid == 0};
	struct session *session = ledger_open_session(server.ledger, &server.config, &peer, error);

	if (session)
		session->server = &server;
	return session;
}

static struct session *trace_using(uid_t uid, uint64_t memory)
{
	struct session *session = connect_as(uid, NULL);

	session->target = session->worker = 1;
	session->used[RESOURCE_MEMORY] = memory;
	return session;
}

TEST(connections_are_limited_per_user_and_in_total)
{
	GError *error = NULL;

	server.config.per_user[RESOURCE_CONNECTIONS] = 2;
	server.config.total[RESOURCE_CONNECTIONS] = 3;

	struct session *first = connect_as(1, NULL);

	assert_non_null(connect_as(1, NULL));
	assert_null(connect_as(1, &error));
	assert_error(&error, "raise connections_per_user in");
	assert_non_null(connect_as(2, NULL));
	assert_null(connect_as(3, &error));
	assert_error(&error, "raise connections in");
	ledger_close_session(server.ledger, first);
	assert_ptr_equal(connect_as(3, NULL), first);
	assert_non_null(connect_as(0, NULL));
}

TEST(a_claim_replaces_what_the_session_held)
{
	struct session *one = connect_as(1, NULL), *other = connect_as(1, NULL);
	const struct config *config = &server.config;

	server.config.per_user[RESOURCE_THREADS] = 10;
	assert_true(ledger_claim(server.ledger, config, one, RESOURCE_THREADS, 5, NULL));
	assert_true(ledger_claim(server.ledger, config, one, RESOURCE_THREADS, 6, NULL));
	assert_false(ledger_claim(server.ledger, config, other, RESOURCE_THREADS, 5, NULL));
	assert_true(ledger_claim(server.ledger, config, other, RESOURCE_THREADS, 4, NULL));
}

TEST(the_largest_trace_pays_for_memory)
{
	struct session *small = trace_using(1, 10), *large = trace_using(1, 50);
	struct session *foreign = trace_using(2, 55);

	server.config.per_user[RESOURCE_MEMORY] = 60;
	server.config.total[RESOURCE_MEMORY] = 115;
	assert_null(ledger_memory_hog(server.ledger, &server.config, small));
	server.config.total[RESOURCE_MEMORY] = 114;
	assert_ptr_equal(ledger_memory_hog(server.ledger, &server.config, small), foreign);
	server.config.per_user[RESOURCE_MEMORY] = 59;
	assert_ptr_equal(ledger_memory_hog(server.ledger, &server.config, small), large);
	large->over_memory = true;
	assert_null(ledger_memory_hog(server.ledger, &server.config, small));
}

TEST(a_bucket_allows_a_burst_and_refills)
{
	const double one_an_hour = 1.0 / 3600;
	struct bucket bucket = {0};

	assert_true(bucket_take(&bucket, one_an_hour, 2));
	assert_true(bucket_take(&bucket, one_an_hour, 2));
	assert_false(bucket_take(&bucket, one_an_hour, 2));
	bucket.updated_at -= INT64_C(3601) * G_USEC_PER_SEC;
	assert_true(bucket_take(&bucket, one_an_hour, 2));
	assert_false(bucket_take(&bucket, one_an_hour, 2));
}

TEST(a_child_gets_no_copy)
{
	unsigned char resident;
	int status;
	pid_t child = fork();

	if (child == 0)
		_exit(mincore(server.ledger, 1, &resident) == 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_LEDGER(connections_are_limited_per_user_and_in_total),
		WITH_LEDGER(a_claim_replaces_what_the_session_held),
		WITH_LEDGER(the_largest_trace_pays_for_memory),
		WITH_LEDGER(a_bucket_allows_a_burst_and_refills),
		WITH_LEDGER(a_child_gets_no_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
