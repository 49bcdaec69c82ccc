/* What the server does for a worker. A worker reads hostile data, so nothing from it is trusted. */
#include "daemon/root/audit.h"
#include "daemon/root/server.h"

#include <signal.h>

/* Keeps sums over all sessions from wrapping. */
#define MAX_AMOUNT (UINT64_C(1) << 46)

static bool claim(struct session *session, enum resource resource, uint64_t amount, GError **error)
{
	return ledger_claim(session->server->ledger, &session->server->config, session, resource,
			    MIN(amount, MAX_AMOUNT), error);
}

static bool start_trace(struct session *session, const struct packet *packet, GError **error)
{
	const struct server *server = session->server;

	if (server->stopping)
		return fail(error, ERROR_REFUSED, "tracerd is stopping; try again");
	if (!(server->config.modes >> packet->mode & 1))
		return fail(error, ERROR_REFUSED,
			    "this tracerd does not allow --mode %s; `trace-attach --doctor` shows "
			    "the modes that it does",
			    trace_mode_name(packet->mode));
	if (!claim(session, RESOURCE_MEMORY, 1, error) ||
	    !claim(session, RESOURCE_TRACES, 1, error))
		return false;
	session->target = packet->pid;
	session->mode = packet->mode;
	session->started_at = g_get_monotonic_time();
	audit_start(session);
	return true;
}

/* A worker that ran out of memory would die with its target held, so it is asked to detach. */
static void note_usage(struct session *session, const struct packet *packet)
{
	session->bytes = packet->bytes;
	session->used[RESOURCE_MEMORY] = MIN(packet->amount, MAX_AMOUNT);

	struct session *hog =
		ledger_memory_hog(session->server->ledger, &session->server->config, session);

	if (hog) {
		hog->over_memory = true;
		kill(hog->worker, SIGNAL_MEMORY_LIMIT);
	}
}

static void list_next(const struct session *asker, const struct packet *request)
{
	const struct ledger *ledger = asker->server->ledger;
	struct packet reply;

	memset(&reply, 0, sizeof(reply));
	reply.type = PACKET_GRANTED;
	reply.serial = request->serial;
	for (uint64_t i = request->amount; i < ledger->session_end && !reply.pid; i++) {
		const struct session *each = &ledger->sessions[i];

		if (!each->used[RESOURCE_TRACES] ||
		    (each->peer.uid != asker->peer.uid && !asker->peer.administrator))
			continue;
		reply.amount = i + 1;
		reply.pid = each->target;
		reply.uid = each->peer.uid;
		reply.client = each->peer.pid;
		reply.worker = each->worker;
		reply.mode = each->mode;
		reply.bytes = each->bytes;
		reply.elapsed_ns = (g_get_monotonic_time() - each->started_at) * 1000;
	}
	channel_send(asker->socket, &reply, -1);
}

static bool start_broker(struct session *session, const struct packet *packet, GError **error)
{
	const struct config *config = &session->server->config;
	bool yama = packet->type == PACKET_YAMA;

	if (!(yama ? config->yama_broker : config->perf_broker))
		return fail(error, ERROR_REFUSED, "the administrator has turned the broker off");
	if (session->broker)
		return fail(error, ERROR_FAILED, "the broker is still busy with another thread");

	pid_t pid = spawn_broker(session, packet);

	if (pid < 0)
		return fail_errno(error, "cannot start a broker");
	session->broker = pid;
	session->broker_serial = packet->serial;
	*(yama ? &session->used_yama_broker : &session->used_perf_broker) = true;
	/* It replies before it exits, so the worker's next packet waits until it is reaped. */
	sd_event_source_set_enabled(session->readable, SD_EVENT_OFF);
	return true;
}

void request_broker_exited(struct session *session, int wait_status)
{
	session->broker = 0;
	if (!session->readable)
		return;
	sd_event_source_set_enabled(session->readable, SD_EVENT_ON);
	if (wait_status != 0) {
		g_autoptr(GError) error =
			g_error_new_literal(TRACERD_ERROR, ERROR_FAILED, "the broker died");

		channel_reply(session->socket, &(struct packet){.serial = session->broker_serial},
			      error, -1);
	}
}

/* The target is released by now, though a slow client may keep the worker for longer. */
static void end_trace(struct session *session, const struct packet *packet)
{
	session->bytes = packet->bytes;
	session->used[RESOURCE_TRACES] = session->used[RESOURCE_THREADS] = 0;
	g_strlcpy(session->outcome, packet->text, sizeof(session->outcome));
}

static bool is_in_order(const struct session *session, const struct packet *packet)
{
	switch (packet->type) {
	case PACKET_START:
		return !session->target && packet->pid > 0 && packet->mode < MODE_COUNT;
	case PACKET_REFUSED:
	case PACKET_LIST:
		return !session->target && packet->mode < MODE_COUNT;
	default:
		return session->used[RESOURCE_TRACES];
	}
}

bool request_handle(struct session *session, const struct packet *packet)
{
	g_autoptr(GError) error = NULL;

	if (!is_in_order(session, packet))
		return false;
	switch (packet->type) {
	case PACKET_USAGE:
		note_usage(session, packet);
		return true;
	case PACKET_REFUSED:
		server_refuse(session->server, &session->peer, packet->pid, packet->mode,
			      packet->text);
		return true;
	case PACKET_END:
		end_trace(session, packet);
		return true;
	case PACKET_ALSO:
		audit_also(session, packet->pid);
		return ++session->other_targets < MAX_NAMED_PROCESSES;
	case PACKET_LIST:
		list_next(session, packet);
		return true;
	case PACKET_START:
		start_trace(session, packet, &error);
		break;
	case PACKET_THREADS:
		claim(session, RESOURCE_THREADS, packet->amount, &error);
		break;
	case PACKET_YAMA:
	case PACKET_PERF:
		if (start_broker(session, packet, &error))
			return true;
		break;
	default:
		return false;
	}
	channel_reply(session->socket, packet, error, -1);
	return true;
}
