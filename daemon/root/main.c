#include "common/streams.h"
#include "daemon/root/audit.h"
#include "daemon/root/server.h"
#include "proto/wire.h"

#include <stdio.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#define EXIT_USAGE 2

/* A descriptor for each connection, and in a worker several for each thread. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int argc, char **argv)
{
	g_autofree char *socket_path = NULL;
	g_autofree char *config_path = NULL;
	gboolean version = false, check = false;
	int private_fd = -1;
	const GOptionEntry entries[] = {
		{"socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path,
		 "Listen here, not on systemd's socket or " WIRE_DEFAULT_SOCKET, "PATH"},
		{"config", 0, 0, G_OPTION_ARG_FILENAME, &config_path,
		 "Read these settings, not " TRACERD_CONFIG, "FILE"},
		{"check-config", 0, 0, G_OPTION_ARG_NONE, &check, "Check the settings and exit",
		 NULL},
		{"private", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &private_fd, NULL, NULL},
		{"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL},
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;

	streams_guard();
	g_option_context_set_summary(context, "Traces memory accesses for trace-attach. Stays in "
					      "the foreground and logs to stderr; see tracerd(8).");
	g_option_context_add_main_entries(context, entries, NULL);
	if (g_option_context_parse(context, &argc, &argv, &error) && argc > 1)
		fail(&error, ERROR_USAGE, "unexpected argument \"%s\"", argv[1]);
	if (error) {
		log_line(LOG_ERR, "%s; see tracerd --help", error->message);
		return EXIT_USAGE;
	}
	if (version)
		return puts("tracerd " TRACERD_VERSION) < 0;
	allow_many_descriptors();
	/* Now, or each worker would open /dev/urandom for it. */
	json_object_seed(0);
	if (private_fd >= 0 && !check)
		become_private_worker(private_fd);
	if (check ? config_load(config_path ?: TRACERD_CONFIG, config_path, &(struct config){0},
				&error)
		  : server_run(socket_path, config_path, &error))
		return EXIT_SUCCESS;
	log_line(LOG_ERR, "%s", error->message);
	return EXIT_FAILURE;
}
