#include "client/attach/list.h"

#include "client/attach/connection.h"
#include "common/cleanup.h"
#include "common/escape.h"
#include "common/quantity.h"

#include <pwd.h>
#include <sys/ioctl.h>

static char *user_of(uid_t uid)
{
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

static void print_process(const struct listed_process *process)
{
	g_autofree char *user = user_of(process->uid);
	g_autofree char *tracer =
		process->tracer ? g_strdup_printf("%d", process->tracer) : g_strdup("-");
	g_autofree char *line =
		g_strdup_printf("%7d %-12s %7u %7s %s", process->pid, user, process->threads,
				tracer, *process->command ? process->command : process->name);

	print_line(line);
}

static void print_trace(const struct listed_trace *trace, bool is_first)
{
	g_autofree char *user = user_of(trace->uid);
	g_autofree char *time = format_duration(trace->elapsed_ns);
	g_autofree char *size = format_size(trace->bytes);
	g_autofree char *line = g_strdup_printf("%7d %-12s %7d %-7s %12s %10s", trace->pid, user,
						trace->client, trace->mode, time, size);

	if (is_first)
		printf("\nRunning traces:\n%7s %-12s %7s %-7s %12s %10s\n", "PID", "USER", "CLIENT",
		       "MODE", "TIME", "SIZE");
	print_line(line);
}

bool list_run(const struct options *options, GError **error)
{
	struct connection *connection = connection_open(options, error);
	g_autoptr(json_t) processes = json_array();
	g_autoptr(json_t) traces = json_array();
	const struct wire_message *message;

	if (!connection || !connection_send(connection, WIRE_LIST, NULL, error))
		return false;
	if (!options->json)
		printf("%7s %-12s %7s %7s %s\n", "PID", "USER", "THREADS", "TRACER", "COMMAND");
	while ((message = connection_receive(connection, -1, error)) &&
	       message->type != WIRE_DONE) {
		AUTO_MESSAGE struct listed_process *process =
			message->type == WIRE_PROCESS ? UNPACK(listed_process, message->body, NULL)
						      : NULL;
		AUTO_MESSAGE struct listed_trace *trace =
			message->type == WIRE_RUNNING ? UNPACK(listed_trace, message->body, NULL)
						      : NULL;

		if (!trace && (!process || process->pid == getpid()))
			continue;
		json_array_append(trace ? traces : processes, message->body);
		if (!options->json && trace)
			print_trace(trace, json_array_size(traces) == 1);
		else if (!options->json)
			print_process(process);
	}
	if (!message)
		return false;
	if (options->json) {
		g_autoptr(json_t) all =
			json_pack("{sO sO}", "processes", processes, "traces", traces);

		json_dumpf(all, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
		putchar('\n');
	} else if (!json_array_size(traces)) {
		puts("\nNo trace is running through this daemon.");
	}
	return true;
}
