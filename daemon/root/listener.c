#include "daemon/root/listener.h"

#include "common/cleanup.h"
#include "proto/wire.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

static bool adopt(struct listener *listener, int passed, GError **error)
{
	struct sockaddr_un address = {0};
	socklen_t size = sizeof(address) - 1;

	if (passed != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0)
		return fail(error, ERROR_USAGE,
			    "systemd must pass one listening Unix stream socket, with Accept=no");
	listener->socket = SD_LISTEN_FDS_START;
	if (fcntl(listener->socket, F_SETFL, O_NONBLOCK) < 0 ||
	    getsockname(listener->socket, (struct sockaddr *)&address, &size) < 0)
		return fail_errno(error, "cannot use the socket from systemd");
	listener->path = g_strdup(address.sun_path);
	return true;
}

static bool remove_stale_socket(const struct sockaddr_un *address, GError **error)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return true;
	if (!S_ISSOCK(status.st_mode))
		return fail(error, ERROR_FAILED, "%s exists and is not a socket; name another path",
			    path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno == EAGAIN)
		return fail(error, ERROR_FAILED,
			    "a daemon already listens on %s; stop it, or name another path", path);
	return (errno == ECONNREFUSED && unlink(path) == 0) ||
	       fail_errno(error, "cannot replace the socket %s", path);
}

/* Anybody may connect: the server decides by the peer's ids, and can say why it refuses. */
static bool create(struct listener *listener, const char *path, GError **error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	g_autofree char *directory = g_path_get_dirname(path);

	if (!*path ||
	    g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
		return fail(error, ERROR_USAGE, "a socket's path must have 1 to %zu bytes",
			    sizeof(address.sun_path) - 1);
	if (!remove_stale_socket(&address, error))
		return false;
	listener->socket = socket(AF_UNIX, SOCKET_TYPE, 0);
	listener->path = g_strdup(path);

	mode_t mask = umask(0);

	if (g_mkdir_with_parents(directory, 0755) == 0) {
		umask(0111);
		listener->ours =
			bind(listener->socket, (struct sockaddr *)&address, sizeof(address)) == 0;
	}
	umask(mask);
	return (listener->ours && listen(listener->socket, SOMAXCONN) == 0) ||
	       fail_errno(error, "cannot listen on %s (--socket names another path)", path);
}

static void do_nothing(int signal G_GNUC_UNUSED)
{
}

bool listener_open(struct listener *listener, const char *path, GError **error)
{
	int passed = path ? 0 : sd_listen_fds(true);

	*listener = (struct listener){.socket = -1};
	signal(SIGALRM, do_nothing);
	return passed ? adopt(listener, passed, error)
		      : create(listener, path ? path : WIRE_DEFAULT_SOCKET, error);
}

void listener_close(struct listener *listener)
{
	if (listener->ours)
		unlink(listener->path);
	g_clear_pointer(&listener->path, g_free);
	listener->ours = false;
	connection_close(&listener->socket);
}

/*
 * Descriptors that the client sent and nobody read are released by the last close, and a TCP socket
 * among them can linger for as long as its sender likes. A pending signal cuts that short.
 */
void connection_close(int *socket)
{
	const struct timeval soon = {.tv_usec = 1000};

	setitimer(ITIMER_REAL, &(struct itimerval){soon, soon}, NULL);
	close_fd(socket);
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}
