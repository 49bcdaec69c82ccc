#include "client/attach/list.h"

#include "client/attach/connection.h"
#include "common/cleanup.h"
#include "common/escape.h"
#include "common/quantity.h"

#include <inttypes.h>
#include <pwd.h>
#include <sys/ioctl.h>

static char *user_of(const json_t *row)
{
	uid_t uid = number_member(row, "uid");
	const struct passwd *user = getpwuid(uid);

	return user ? escape_text(user->pw_name) : g_strdup_printf("%u", uid);
}

/* A terminal gets as much of a line as fits. */
static void print_line(const char *line)
{
	g_autofree char *text = escape_text(line);
	struct winsize window = {0};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	if (window.ws_col && g_utf8_strlen(text, -1) > window.ws_col)
		*g_utf8_offset_to_pointer(text, window.ws_col) = '\0';
	puts(text);
}

static void print_processes(const json_t *processes)
{
	const json_t *row;
	size_t index;

	printf("%7s %-12s %7s %7s %s\n", "PID", "USER", "THREADS", "TRACER", "COMMAND");
	json_array_foreach (processes, index, row) {
		uint64_t tracer_pid = number_member(row, "tracer");
		const char *command = text_member(row, "command");
		g_autofree char *user = user_of(row);
		g_autofree char *tracer =
			tracer_pid ? g_strdup_printf("%" PRIu64, tracer_pid) : g_strdup("-");
		g_autofree char *line = g_strdup_printf(
			"%7" PRIu64 " %-12s %7" PRIu64 " %7s %s", number_member(row, "pid"), user,
			number_member(row, "threads"), tracer,
			*command ? command : text_member(row, "name"));

		print_line(line);
	}
}

static void print_traces(const json_t *traces)
{
	const json_t *row;
	size_t index;

	if (json_array_size(traces) == 0) {
		puts("\nNo trace is running through this daemon.");
		return;
	}
	printf("\nRunning traces:\n%7s %-12s %7s %-7s %12s %10s\n", "PID", "USER", "CLIENT", "MODE",
	       "TIME", "SIZE");
	json_array_foreach (traces, index, row) {
		g_autofree char *user = user_of(row);
		g_autofree char *time = format_duration(number_member(row, "elapsed_ns"));
		g_autofree char *size = format_size(number_member(row, "bytes"));
		g_autofree char *line = g_strdup_printf(
			"%7" PRIu64 " %-12s %7" PRIu64 " %-7s %12s %10s", number_member(row, "pid"),
			user, number_member(row, "client"), text_member(row, "mode"), time, size);

		print_line(line);
	}
}

bool list_run(const struct options *options, GError **error)
{
	g_autoptr(Connection) connection = connection_open(options, error);
	g_autoptr(json_t) processes = json_array();
	g_autoptr(json_t) traces = json_array();
	const struct wire_message *message;

	if (!connection || !connection_send(connection, WIRE_LIST, NULL, error))
		return false;
	while ((message = connection_receive(connection, -1, error)) &&
	       message->type != WIRE_DONE) {
		pid_t pid = (pid_t)number_member(message->body, "pid");

		if (message->type == WIRE_PROCESS && pid != getpid())
			json_array_append(processes, message->body);
		if (message->type == WIRE_RUNNING)
			json_array_append(traces, message->body);
	}
	if (!message)
		return false;
	if (options->json) {
		g_autoptr(json_t) all =
			json_pack("{sO sO}", "processes", processes, "traces", traces);

		json_dumpf(all, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_processes(processes);
		print_traces(traces);
	}
	return true;
}
