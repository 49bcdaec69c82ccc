/* The server's side of one connection, from accept() until its worker is reaped. */
#include "daemon/root/audit.h"
#include "daemon/root/server.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_ACCURACY_US 100000

static void stop_watching(struct session *session)
{
	session->readable = sd_event_source_disable_unref(session->readable);
	session->timeout = sd_event_source_disable_unref(session->timeout);
	connection_close(&session->socket);
}

static void close_session(struct session *session)
{
	stop_watching(session);
	server_tidy_soon(session->server);
	ledger_close_session(session->server->ledger, session);
}

static void turn_away(struct server *server, const struct peer *peer, int socket,
		      const GError *error)
{
	server_refuse(server, peer, 0, 0, error->message);
	refuse_client(socket, error);
}

static void refuse_and_close(struct session *session, const char *reason)
{
	g_autoptr(GError) error = g_error_new_literal(TRACERD_ERROR, ERROR_REFUSED, reason);

	turn_away(session->server, &session->peer, session->socket, error);
	close_session(session);
}

/* Only its reports: the pid of a reaped worker is nothing to signal, or to name as a ptracer. */
static void read_last_words(struct session *session)
{
	struct packet packet;

	while (session->socket >= 0 && channel_receive(session->socket, &packet, NULL) > 0) {
		if (packet.type == PACKET_END || packet.type == PACKET_REFUSED)
			request_handle(session, &packet);
	}
}

/* A worker that hangs up or babbles is not heard again, which it takes as the server's end. */
static int on_packet(sd_event_source *source G_GNUC_UNUSED, int fd, uint32_t events G_GNUC_UNUSED,
		     void *session)
{
	struct packet packet;
	int status = channel_receive(fd, &packet, NULL);

	if (status < 0 || (status > 0 && !request_handle(session, &packet)))
		stop_watching(session);
	return 0;
}

/* The fork waits for this, so that an idle connection costs a descriptor and no process. */
static int on_first_byte(sd_event_source *source G_GNUC_UNUSED, int fd,
			 uint32_t events G_GNUC_UNUSED, void *context)
{
	struct session *session = context;
	int waiting = 0, ends[2];

	if (ioctl(fd, FIONREAD, &waiting) < 0 || waiting == 0) {
		close_session(session);
		return 0;
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
		refuse_and_close(session, "tracerd is out of descriptors; try again later");
		return 0;
	}
	session->worker = spawn_worker(session, ends[1]);
	close(ends[1]);
	if (session->worker < 0) {
		close(ends[0]);
		refuse_and_close(session, "tracerd cannot start another process; try again later");
		return 0;
	}
	stop_watching(session);
	session->socket = ends[0];
	if (sd_event_add_io(session->server->event, &session->readable, session->socket, EPOLLIN,
			    on_packet, session) < 0)
		stop_watching(session);
	return 0;
}

static int on_timeout(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
		      void *session)
{
	refuse_and_close(session, "no request arrived within 5 s");
	return 0;
}

static bool check_rate(struct server *server, const struct peer *peer, GError **error)
{
	double rate = server->config.connection_rate;

	return bucket_take(&ledger_account(server->ledger, peer->uid)->connections, rate, rate) ||
	       fail(error, ERROR_REFUSED,
		    "you have connected more than %.0f times in a second; slow down, or ask the "
		    "administrator to raise connection_rate in tracerd.conf",
		    rate);
}

static bool check_access(const struct config *config, int socket, const struct peer *peer,
			 GError **error)
{
	if (geteuid() != 0 && peer->uid != geteuid())
		return fail(error, ERROR_REFUSED,
			    "this tracerd is run by uid %u and serves nobody else; "
			    "`trace-attach --private` starts one of your own",
			    geteuid());
	if (config->group_count == 0 || peer->administrator)
		return true;

	g_autoptr(GArray) groups = peer_groups(socket, error);

	if (!groups)
		return false;
	g_array_append_val(groups, peer->gid);
	for (size_t i = 0; i < groups->len; i++) {
		for (size_t j = 0; j < config->group_count; j++) {
			if (g_array_index(groups, gid_t, i) == config->groups[j])
				return true;
		}
	}
	return fail(error, ERROR_REFUSED,
		    "you are in none of the groups that may use this tracerd; ask the "
		    "administrator to add you to one of `groups` in tracerd.conf");
}

void session_accept(struct server *server, int socket)
{
	g_autoptr(GError) error = NULL;
	struct session *session = NULL;
	struct peer peer = {.uid = -1};

	if (peer_identify(socket, &peer, &error) && check_rate(server, &peer, &error) &&
	    peer_vet(socket, &peer, &error) && check_access(&server->config, socket, &peer, &error))
		session = ledger_open_session(server->ledger, &server->config, &peer, &error);
	if (!session) {
		turn_away(server, &peer, socket, error);
		connection_close(&socket);
		return;
	}
	session->server = server;
	session->socket = socket;
	if (sd_event_add_io(server->event, &session->readable, socket, EPOLLIN, on_first_byte,
			    session) < 0 ||
	    sd_event_add_time(server->event, &session->timeout, CLOCK_MONOTONIC,
			      session->connected_at + REQUEST_TIMEOUT_US, TIMEOUT_ACCURACY_US,
			      on_timeout, session) < 0)
		refuse_and_close(session, "tracerd is out of memory; try again later");
}

void session_child_exited(struct server *server, pid_t pid, int wait_status)
{
	struct session *session = ledger_find_child(server->ledger, pid);

	if (!session)
		return;
	if (pid == session->broker) {
		request_broker_exited(session, wait_status);
	} else {
		read_last_words(session);
		stop_watching(session);
		if (session->target)
			audit_end(session, wait_status);
		session->worker = 0;
	}
	if (!session->worker && !session->broker)
		close_session(session);
}

void session_stop(struct session *session)
{
	if (session->worker)
		kill(session->worker, SIGTERM);
	else if (!session->broker)
		refuse_and_close(session, "tracerd is stopping; try again");
}
