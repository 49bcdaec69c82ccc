#include "client/attach/connection.h"

#include "client/common/scope.h"
#include "common/cleanup.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define ANSWER_SECONDS 10
/* systemd holds the connection while it starts or restarts the service, for which it allows 90 s.
 */
#define ACTIVATION_SECONDS 100
#define PRIVATE_FD 3
#define PRIVATE_REMEDY "--private starts a daemon with your own rights"

static int connect_to(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct timeval limit = {.tv_sec = ANSWER_SECONDS}, none = {0};

	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >=
	    sizeof(address.sun_path)) {
		errno = ENAMETOOLONG;
		return -1;
	}

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* The timeout for sending also bounds the wait for room in a full backlog. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &none, sizeof(none)) < 0)
		close_fd(&fd);
	return fd;
}

/* Anyone else's daemon could forge a trace, and would be named as a launched command's tracer. */
static bool check_owner(struct connection *connection, GError **error)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return fail_errno(error, "cannot tell who runs the daemon at %s", connection->path);
	if (peer.uid != 0 && peer.uid != geteuid())
		return fail(
			error, ERROR_REFUSED,
			"the daemon at %s is run by uid %u, neither root nor you; " PRIVATE_REMEDY,
			connection->path, peer.uid);
	connection->is_activated = peer.pid == 1;
	return true;
}

/* Beside us when installed, under any prefix, or in the build tree. */
static char *find_daemon(void)
{
	static const char *const places[] = {"tracerd", "../sbin/tracerd", "../daemon/tracerd"};
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *directory = self ? g_path_get_dirname(self) : NULL;

	for (size_t i = 0; directory && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_canonicalize_filename(places[i], directory);

		if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&path);
	}
	return g_find_program_in_path("tracerd");
}

static void leave_terminal(G_GNUC_UNUSED void *unused)
{
	setsid();
}

static bool start_private(struct connection *connection, GError **error)
{
	int ends[2];

	connection->path = find_daemon();
	if (!connection->path)
		return fail(
			error, ERROR_FAILED,
			"no daemon is running, and tracerd is neither beside trace-attach nor in "
			"PATH; install it, or name a daemon with --socket");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(error, "cannot make a socket for a private daemon");
	connection->fd = ends[0];

	AUTO_CLOSE int theirs = ends[1];
	const char *const arguments[] = {connection->path, "--private", G_STRINGIFY(PRIVATE_FD),
					 NULL};

	/* It gets only stderr and its socket, so that nobody waits for it to close a pipe of ours.
	 */
	return g_spawn_async_with_pipes_and_fds(
		NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
		leave_terminal, NULL, -1, -1, -1, &theirs, &(int){PRIVATE_FD}, 1,
		&connection->private_pid, NULL, NULL, NULL, error);
}

static bool reach_daemon(struct connection *connection, const struct options *options,
			 GError **error)
{
	const char *path = options->socket ?: WIRE_DEFAULT_SOCKET;

	if (!options->private_daemon)
		connection->fd = connect_to(path);
	if (connection->fd >= 0) {
		connection->path = g_strdup(path);
		return check_owner(connection, error);
	}
	if (options->socket)
		return fail(
			error, ERROR_FAILED,
			"no daemon answers at %s: %s; start tracerd there, or leave out --socket "
			"and TRACERD_SOCKET to get a private one",
			path, g_strerror(errno));
	return start_private(connection, error);
}

static bool greet(struct connection *connection, GError **error)
{
	int seconds = connection->is_activated ? ACTIVATION_SECONDS : ANSWER_SECONDS;
	int timeout_ms = connection->private_pid ? -1 : seconds * 1000;
	const struct wire_message *message = NULL;

	if (connection_send(connection, WIRE_HELLO, PACK(client_hello, TRACERD_VERSION), error))
		message = connection_receive(connection, timeout_ms, error);
	if (!message)
		return false;
	if (message->type == WIRE_HELLO)
		connection->hello = UNPACK(worker_hello, message->body, NULL);
	return connection->hello ||
	       fail(error, ERROR_FAILED, "what answers at %s is not tracerd; check the path",
		    connection->path);
}

static void connection_close(struct connection *connection)
{
	close_fd(&connection->fd);
	if (connection->private_pid > 0 && !connection->lingers)
		TEMP_FAILURE_RETRY(waitpid(connection->private_pid, NULL, 0));
	wire_reader_clear(&connection->reader);
	g_mutex_clear(&connection->send_lock);
	message_free(connection->hello);
	g_free(connection->path);
	g_free(connection);
}

struct connection *connection_open(const struct options *options, GError **error)
{
	struct connection *connection = OWNED(g_new(struct connection, 1), connection_close);

	*connection = (struct connection){.fd = -1, .reader.accept_data = true};
	g_mutex_init(&connection->send_lock);
	return reach_daemon(connection, options, error) && greet(connection, error) ? connection
										    : NULL;
}

bool connection_send(struct connection *connection, enum wire_type type, json_t *body,
		     GError **error)
{
	LOCK_UNTIL_RETURN(&connection->send_lock);
	g_autoptr(json_t) owned = body;
	g_autoptr(GError) cause = NULL;

	if (wire_send(connection->fd, type, owned, &cause) ||
	    g_error_matches(cause, WIRE_FAILURE, WIRE_FAILURE_CLOSED))
		return true;
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

const struct wire_message *connection_receive(struct connection *connection, int timeout_ms,
					      GError **error)
{
	g_autoptr(GError) cause = NULL;
	const struct wire_message *message =
		wire_receive(&connection->reader, connection->fd, timeout_ms, &cause);

	if (message && message->type != WIRE_ERROR)
		return message;

	AUTO_MESSAGE struct failure *failure =
		message ? UNPACK(failure, message->body, &cause) : NULL;

	connection->lingers = failure && failure->lingers;
	if (failure)
		fail(error, error_code_named(failure->code), "%s", failure->message);
	else if (!connection->hello)
		fail(error, ERROR_FAILED, "tracerd at %s does not answer: %s; %s", connection->path,
		     cause->message,
		     connection->private_pid ? "run it by hand to see why" : PRIVATE_REMEDY);
	else
		fail(error, ERROR_FAILED, "lost the daemon: %s; see its log, and attach again",
		     cause->message);
	return NULL;
}

struct bounds {
	int64_t least, most;
};

static int64_t read_clock(clockid_t clock)
{
	struct timespec time = {0};

	clock_gettime(clock, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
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

gboolean connection_beat(struct connection *connection)
{
	struct bounds now = others_cpu_time();

	/* A worker that is sending its last bytes reads no more, and answers must still find room.
	 */
	if (now.least > connection->cpu_time_at_beat &&
	    poll(&(struct pollfd){.fd = connection->fd, .events = POLLOUT}, 1, 0) > 0)
		connection_send(connection, WIRE_HEARTBEAT, NULL, NULL);
	connection->cpu_time_at_beat = now.most;
	return G_SOURCE_CONTINUE;
}
