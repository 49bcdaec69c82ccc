/*
 * The server's record of connections and users, and the quotas on them. It lies in memory that
 * fork() leaves out, so that a worker knows nothing of other users.
 */
#pragma once

#include "daemon/root/config.h"
#include "daemon/root/peer.h"
#include "proto/request.h"

#include <systemd/sd-event.h>

struct server;

struct session {
	struct server *server; /* NULL if the slot is free */
	struct peer peer;
	uint64_t used[RESOURCE_COUNT];
	int64_t connected_at, started_at;
	/* The client's until its first byte, when the worker starts; then the worker's channel. */
	int socket;
	sd_event_source *readable, *timeout;
	pid_t worker, broker;
	uint32_t broker_serial;
	/* Of the trace, once it is admitted. */
	pid_t target;
	unsigned other_targets;
	enum trace_mode mode;
	uint64_t bytes;
	bool used_yama_broker, used_perf_broker, over_memory;
	char outcome[320];
};

/* Refills at a steady rate, up to a burst. */
struct bucket {
	int64_t updated_at;
	double spent;
};

struct account {
	uid_t uid;
	int64_t last_seen;
	struct bucket connections, refusals;
	uint64_t unlogged_refusals;
};

#define MAX_ACCOUNTS 4096

struct ledger {
	size_t session_end, account_end; /* no slot from here on is in use */
	struct account accounts[MAX_ACCOUNTS];
	struct session sessions[MAX_CONNECTIONS];
};

struct ledger *ledger_new(GError **error);
void ledger_free(struct ledger *ledger);
/* Returns the memory of free slots to the kernel. */
void ledger_trim(struct ledger *ledger);

/* Admits a connection and gives it a slot, or refuses. */
struct session *ledger_open_session(struct ledger *ledger, const struct config *config,
				    const struct peer *peer, GError **error);
void ledger_close_session(struct ledger *ledger, struct session *session);
/* The session of this worker or broker, or NULL. */
struct session *ledger_find_child(struct ledger *ledger, pid_t pid);

/* Raises or lowers what a session uses, unless that would pass a limit. */
bool ledger_claim(struct ledger *ledger, const struct config *config, struct session *session,
		  enum resource resource, uint64_t amount, GError **error);
/* Which trace must end now that this one has reported its memory; NULL if all fit. */
struct session *ledger_memory_hog(struct ledger *ledger, const struct config *config,
				  const struct session *session);

struct account *ledger_account(struct ledger *ledger, uid_t uid);
bool bucket_take(struct bucket *bucket, double per_second, double burst);
