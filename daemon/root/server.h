/* The process that accepts connections, applies limits and forks. It reads no byte of a client's.
 */
#pragma once

#include "daemon/root/ledger.h"
#include "daemon/root/listener.h"

struct server_options {
	const char *socket_path, *config_path; /* NULL for the defaults */
};

struct server {
	struct server_options options;
	struct config config;
	struct ledger *ledger;
	struct listener listener;
	uid_t service_uid;
	int null_fd;
	sd_event *event;
	sd_event_source *accepting, *housekeeping;
	bool stopping;
};

/* Serves until it is told to stop and every worker has ended. */
bool server_run(const struct server_options *options, GError **error);

/* Within a second: logs counted refusals, returns free memory, and accepts again. */
void server_tidy_soon(struct server *server);
/* Logs a refusal, or counts it for later. */
void server_refuse(struct server *server, const struct peer *peer, pid_t target,
		   enum trace_mode mode, const char *reason);
