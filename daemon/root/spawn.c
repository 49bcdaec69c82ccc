/* Starts workers and brokers. A worker runs none of its own code before it is confined. */
#include "common/cleanup.h"
#include "common/streams.h"
#include "daemon/root/audit.h"
#include "daemon/root/broker.h"
#include "daemon/root/privilege.h"
#include "daemon/root/sandbox.h"
#include "daemon/root/server.h"
#include "daemon/worker/session/worker.h"
#include "proto/wire.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <syslog.h>

#define SOCKET_BUFFER_BYTES (1 << 20)

bool refuse_client(int socket, const GError *error)
{
	g_autoptr(json_t) body = failure_pack(error, false);
	g_autoptr(GBytes) frame = wire_encode(WIRE_ERROR, body, NULL);

	return send(socket, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame),
		    MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

/*
 * Root needs CAP_DAC_OVERRIDE beside CAP_SYS_PTRACE, because another user's files in /proc have
 * mode 0600. Root's private daemon is the client's child, and has nothing that the client lacks.
 */
static uint64_t capabilities_for(const struct rights *rights)
{
	if (!rights->server && rights->peer.uid == 0)
		return UINT64_MAX;
	if (rights->peer.administrator)
		return CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_OVERRIDE);
	return 0;
}

/* perf's buffers are locked memory. */
static void limit_locked_memory(const struct rights *rights)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
		limit.rlim_cur = MIN(limit.rlim_max, rights->memory);
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

/* Exit handlers, a leak checker's among them, need calls that the sandbox denies. */
static G_NORETURN void become_worker(const struct rights *rights, int client, int64_t deadline)
{
	g_autoptr(GError) error = NULL;
	GArray *groups = peer_groups(client, &error);
	uint64_t keep = capabilities_for(rights);
	struct packet refusal = {.type = PACKET_REFUSED};

	/* Each time that it fills, both ends must be woken. The kernel cuts this to its limit. */
	setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
	limit_locked_memory(rights);
	if (groups && rights_drop(rights, groups, keep, &error) &&
	    capabilities_set_effective(keep, &error) && sandbox_enter(ROLE_WORKER, &error))
		_exit(worker_run(rights, client, deadline));
	g_strlcpy(refusal.text, error->message, sizeof(refusal.text));
	channel_tell(rights->channel, &refusal);
	refuse_client(client, error);
	_exit(EXIT_FAILURE);
}

static bool identify_owner(int client, struct peer *peer, GError **error)
{
	if (!peer_identify(client, peer, error))
		return false;
	if (peer->uid != geteuid())
		return fail(error, ERROR_REFUSED, "a private tracerd serves its own user alone");
	return peer_vet(client, peer, error);
}

/* It has only its client's rights, so there is nothing to ration and no broker. */
void become_private_worker(int client)
{
	struct rights rights = {.service_uid = geteuid(),
				.channel = -1,
				.modes = config_defaults().modes,
				.memory = UINT64_MAX,
				.trace_time_ns = UINT64_MAX};
	g_autoptr(GError) error = NULL;

	setsid();
	if (identify_owner(client, &rights.peer, &error))
		become_worker(&rights, client, 0);
	if (!refuse_client(client, error))
		log_line(LOG_ERR, "%s", error->message);
	_exit(EXIT_FAILURE);
}

/* Copied before the fork, which leaves the ledger behind. */
static struct rights rights_of(const struct session *session, int channel)
{
	const struct server *server = session->server;
	const struct config *config = &server->config;
	bool unchanged = session->peer.administrator || geteuid() != 0;

	return (struct rights){
		.peer = session->peer,
		.service_uid = unchanged ? session->peer.uid : server->service_uid,
		.server = getpid(),
		.channel = channel,
		.modes = config->modes,
		.yama_broker = config->yama_broker,
		.perf_broker = config->perf_broker,
		.memory = MIN(config->per_user[RESOURCE_MEMORY], config->total[RESOURCE_MEMORY]),
		.trace_time_ns = config->trace_time_ns,
	};
}

/* As fork(). A child that could write to the server's stderr could forge the audit log. */
static pid_t fork_keeping(const struct server *server, int one, int other)
{
	int null_fd = server->null_fd;
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
#ifndef __SANITIZE_ADDRESS__
	dup2(null_fd, STDERR_FILENO);
#endif
	close(null_fd);
	if (!close_descriptors_from(STDERR_FILENO + 1, one, other))
		_exit(EXIT_FAILURE);
	return 0;
}

pid_t spawn_worker(const struct session *session, int channel)
{
	const struct rights rights = rights_of(session, channel);
	int64_t deadline = session->connected_at + REQUEST_TIMEOUT_US;
	int client = session->socket;
	pid_t pid = fork_keeping(session->server, client, channel);

	if (pid == 0)
		become_worker(&rights, client, deadline);
	return pid;
}

pid_t spawn_broker(const struct session *session, const struct packet *request)
{
	const struct rights rights = rights_of(session, session->socket);
	pid_t worker = session->worker;
	pid_t pid = fork_keeping(session->server, rights.channel, rights.channel);

	if (pid != 0)
		return pid;
	broker_run(&rights, worker, request);
	_exit(EXIT_SUCCESS);
}
