/* The process that accepts connections, applies limits and forks. It reads no client's bytes. */
#pragma once

#include "daemon/common/channel.h"
#include "daemon/root/ledger.h"
#include "daemon/root/listener.h"

#define REQUEST_TIMEOUT_US (5 * G_USEC_PER_SEC)

struct server {
	const char *config_path;
	struct config config;
	struct ledger *ledger;
	struct listener listener;
	uid_t service_uid;
	int null_fd;
	sd_event *event;
	sd_event_source *accepting, *housekeeping;
	bool stopping;
};

/* Serves until it is told to stop and every worker has ended. A NULL path is the default. */
bool server_run(const char *socket_path, const char *config_path, GError **error);

/* Within a second: logs counted refusals, returns free memory, and accepts again. */
void server_tidy_soon(struct server *server);
/* Logs a refusal, or counts it for later. */
void server_refuse(struct server *server, const struct peer *peer, pid_t target,
		   enum trace_mode mode, const char *reason);

/* Takes the socket. */
void session_accept(struct server *server, int socket);
void session_child_exited(struct server *server, pid_t pid, int wait_status);
/* Ends it soon; a trace detaches first. */
void session_stop(struct session *session);

/* False for a packet that no sound worker sends. */
bool request_handle(struct session *session, const struct packet *packet);
void request_broker_exited(struct session *session, int wait_status);

/* The server's two kinds of child. Both return its pid, or -1. */
pid_t spawn_worker(const struct session *session, int channel);
pid_t spawn_broker(const struct session *session, const struct packet *request);
/* Makes this process the worker of the user who started it. */
G_NORETURN void become_private_worker(int client);

/* Sends WIRE_ERROR if that needs no waiting, and returns whether it did. */
bool refuse_client(int socket, const GError *error);
