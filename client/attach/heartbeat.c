#include "client/attach/heartbeat.h"

#include <poll.h>
#include <time.h>

#define NS_PER_SECOND INT64_C(1000000000)

struct bounds {
	int64_t least, most;
};

struct heartbeat {
	struct connection *connection;
	struct bounds before;
};

static int64_t read_clock(clockid_t clock)
{
	struct timespec time = {0};

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/*
 * The CPU time of the other threads is the measure of progress. It grows with each page that a
 * pipe or a disk takes, even within one long write(), and while symbols are read. It stands still
 * whatever they are stuck on: the output, stderr, or a library on a dead file server.
 */
static struct bounds others_cpu_time(void)
{
	int64_t own_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
	int64_t all = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	int64_t own_after = read_clock(CLOCK_THREAD_CPUTIME_ID);

	return (struct bounds){all - own_after, all - own_before};
}

/* A worker that is sending its last bytes reads no more, and answers must still find room. */
static bool has_room(const struct connection *connection)
{
	return poll(&(struct pollfd){.fd = connection->fd, .events = POLLOUT}, 1, 0) > 0;
}

static gboolean beat(void *argument)
{
	struct heartbeat *heartbeat = argument;
	struct bounds now = others_cpu_time();

	if (now.least > heartbeat->before.most && has_room(heartbeat->connection))
		connection_send(heartbeat->connection, WIRE_HEARTBEAT, NULL, NULL);
	heartbeat->before = now;
	return G_SOURCE_CONTINUE;
}

unsigned heartbeat_start(struct connection *connection, const struct heartbeat_request *request)
{
	struct heartbeat *heartbeat = g_new0(struct heartbeat, 1);

	heartbeat->connection = connection;
	return g_timeout_add_full(G_PRIORITY_DEFAULT, MAX(request->interval_ms, 1), beat, heartbeat,
				  g_free);
}
