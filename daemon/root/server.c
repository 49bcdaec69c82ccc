#include "daemon/root/server.h"

#include "common/cleanup.h"
#include "daemon/root/audit.h"
#include "daemon/root/peer.h"
#include "daemon/root/sandbox.h"

#include <fcntl.h>
#include <malloc.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>

#define SERVICE_USER "_tracerd"
#define NOBODY 65534
#define HOUSEKEEPING_DELAY_US G_USEC_PER_SEC

static bool check(int result, const char *what, GError **error)
{
	errno = -result;
	return result >= 0 || fail_errno(error, "cannot %s", what);
}

void server_tidy_soon(struct server *server)
{
	if (sd_event_source_get_enabled(server->housekeeping, NULL) > 0)
		return;
	sd_event_source_set_time_relative(server->housekeeping, HOUSEKEEPING_DELAY_US);
	sd_event_source_set_enabled(server->housekeeping, SD_EVENT_ONESHOT);
}

static int on_housekeeping(sd_event_source *source G_GNUC_UNUSED, uint64_t now G_GNUC_UNUSED,
			   void *context)
{
	struct server *server = context;

	audit_flush(server->ledger);
	ledger_trim(server->ledger);
	malloc_trim(0);
	if (server->accepting)
		sd_event_source_set_enabled(server->accepting, SD_EVENT_ON);
	return 0;
}

void server_refuse(struct server *server, const struct peer *peer, pid_t target,
		   enum trace_mode mode, const char *reason)
{
	if (!audit_refusal(server->ledger, peer, target, mode, reason))
		server_tidy_soon(server);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events G_GNUC_UNUSED,
			 void *server)
{
	int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (socket >= 0) {
		session_accept(server, socket);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* The listener stays readable while descriptors or memory are short. */
		log_line(LOG_WARNING, "cannot accept a connection: %s", g_strerror(errno));
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		server_tidy_soon(server);
	}
	return 0;
}

static bool load_config(struct server *server, GError **error)
{
	if (!config_load(server->config_path ?: TRACERD_CONFIG, server->config_path,
			 &server->config, error))
		return false;
	if (geteuid() != 0)
		server->config.yama_broker = server->config.perf_broker = false;
	return true;
}

static void reload(struct server *server)
{
	g_autoptr(GError) error = NULL;

	sd_notify(false, "RELOADING=1");
	if (load_config(server, &error))
		log_line(LOG_INFO, "reloaded the settings");
	else
		log_line(LOG_ERR, "%s; the old settings stay", error->message);
	sd_notify(false, "READY=1");
}

static void stop(struct server *server)
{
	sd_notify(false, "STOPPING=1");
	server->stopping = true;
	server->accepting = sd_event_source_disable_unref(server->accepting);
	listener_close(&server->listener);
	for (size_t i = 0; i < server->ledger->session_end; i++) {
		if (server->ledger->sessions[i].server)
			session_stop(&server->ledger->sessions[i]);
	}
}

static int on_signal(sd_event_source *source G_GNUC_UNUSED, const struct signalfd_siginfo *signal,
		     void *context)
{
	struct server *server = context;
	int status;

	if (signal->ssi_signo == SIGCHLD)
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			session_child_exited(server, pid, status);
	else if (signal->ssi_signo != SIGHUP)
		stop(server);
	else if (!server->stopping)
		reload(server);
	if (server->stopping && server->ledger->session_end == 0)
		sd_event_exit(server->event, 0);
	return 0;
}

static bool watch_signals(struct server *server, GError **error)
{
	static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
		sigaddset(&signals, handled[i]);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < G_N_ELEMENTS(handled); i++) {
		if (!check(sd_event_add_signal(server->event, NULL, handled[i], on_signal, server),
			   "watch signals", error))
			return false;
	}
	return true;
}

static uid_t find_service_uid(void)
{
	const struct passwd *user = getpwnam(SERVICE_USER);

	if (user)
		return user->pw_uid;
	user = getpwnam("nobody");
	log_line(LOG_WARNING, "there is no user " SERVICE_USER ", so workers use nobody's uid, and "
			      "whatever else runs as nobody can kill them");
	return user ? user->pw_uid : NOBODY;
}

static bool start(struct server *server, const char *socket_path, GError **error)
{
	if (!load_config(server, error) || !peer_check_kernel(error))
		return false;
	if (geteuid() == 0)
		server->service_uid = find_service_uid();
	else
		log_line(LOG_WARNING, "not run by root, so only uid %u is served", geteuid());
	server->ledger = ledger_new(error);
	if (!server->ledger)
		return false;
	server->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (server->null_fd < 0)
		return fail_errno(error, "cannot open /dev/null");
	return check(sd_event_new(&server->event), "create the event loop", error) &&
	       watch_signals(server, error) &&
	       listener_open(&server->listener, socket_path, error) &&
	       check(sd_event_add_io(server->event, &server->accepting, server->listener.socket,
				     EPOLLIN, on_connection, server),
		     "watch the socket", error) &&
	       check(sd_event_add_time_relative(server->event, &server->housekeeping,
						CLOCK_MONOTONIC, HOUSEKEEPING_DELAY_US, 0,
						on_housekeeping, server),
		     "start a timer", error) &&
	       check(sd_event_set_watchdog(server->event, true), "start the watchdog", error) &&
	       sandbox_enter(ROLE_SERVER, error);
}

bool server_run(const char *socket_path, const char *config_path, GError **error)
{
	struct server server = {.config_path = config_path, .listener.socket = -1, .null_fd = -1};
	bool served = start(&server, socket_path, error);

	if (served) {
		log_line(LOG_INFO, "listening on %s", server.listener.path);
		sd_notify(false, "READY=1");
		served = check(sd_event_loop(server.event), "wait for events", error);
		audit_flush(server.ledger);
	}
	sd_event_source_disable_unref(server.accepting);
	sd_event_source_disable_unref(server.housekeeping);
	sd_event_unref(server.event);
	if (server.listener.socket >= 0)
		listener_close(&server.listener);
	close_fd(&server.null_fd);
	ledger_free(server.ledger);
	return served;
}
