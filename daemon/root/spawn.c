#include "daemon/root/spawn.h"

#include "daemon/root/broker.h"
#include "daemon/root/server.h"
#include "daemon/worker/session/worker.h"

#include <unistd.h>

/* Copied before the fork, which leaves the ledger behind. */
static struct rights rights_of(const struct session *session, int channel)
{
	const struct server *server = session->server;
	bool unchanged = session->peer.administrator || geteuid() != 0;

	return (struct rights){
		.peer = session->peer,
		.service_uid = unchanged ? session->peer.uid : server->service_uid,
		.server = getpid(),
		.channel = channel,
		.config = server->config,
	};
}

/* A child that could write to the server's stderr could forge the audit log. */
static void keep_only(int null_fd, unsigned one, unsigned other)
{
	unsigned low = MIN(one, other), high = MAX(one, other);

	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__
	dup2(null_fd, STDERR_FILENO);
#endif
	if ((low > STDERR_FILENO + 1 && close_range(STDERR_FILENO + 1, low - 1, 0) < 0) ||
	    (high > low + 1 && close_range(low + 1, high - 1, 0) < 0) ||
	    close_range(high + 1, ~0U, 0) < 0)
		_exit(EXIT_FAILURE);
}

pid_t spawn_worker(const struct session *session, int channel)
{
	const struct rights rights = rights_of(session, channel);
	int64_t deadline = session->connected_at + REQUEST_TIMEOUT_US;
	int client = session->socket, null_fd = session->server->null_fd;
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	keep_only(null_fd, client, channel);
	_exit(worker_run(&rights, client, deadline));
}

pid_t spawn_broker(const struct session *session, const struct packet *request)
{
	const struct rights rights = rights_of(session, session->socket);
	int null_fd = session->server->null_fd;
	pid_t worker = session->worker, pid = fork();

	if (pid != 0)
		return pid;
	keep_only(null_fd, rights.channel, rights.channel);
	broker_run(&rights, worker, request);
	_exit(EXIT_SUCCESS);
}
