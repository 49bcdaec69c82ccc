/* Each mode is tried for real, by tracing a run of this very program. */
#include "client/attach/doctor.h"

#include "client/attach/connection.h"
#include "client/attach/facilities.h"
#include "client/attach/seccomp.h"
#include "common/cleanup.h"
#include "common/escape.h"

#include <stdlib.h>
#include <sys/utsname.h>

#define NO_SETTING (-100)
#define OUR_PREFIX "trace-attach: "

static void print_row(const char *subject, const char *verdict, const char *detail)
{
	g_autofree char *text = escape_text(detail);

	printf("  %-8s %-8s %s\n", subject, verdict, text);
	fflush(stdout);
}

static long kernel_setting(const char *name)
{
	g_autofree char *path = g_build_filename("/proc/sys/kernel", name, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? strtol(text, NULL, 10) : NO_SETTING;
}

static void check_attaching(const struct connection *connection)
{
	long scope = kernel_setting("yama/ptrace_scope");

	if (scope <= 0)
		print_row("attach", "works", "Yama does not restrict ptrace");
	else if (scope < 3 && geteuid() == 0)
		print_row("attach", "works", "Yama restricts ptrace, but not for root");
	else if (scope == 1 && connection->hello->yama_broker)
		print_row("attach", "works",
			  "Yama's ptrace_scope is 1, and the service gets past it");
	else if (scope == 1)
		print_row("attach", "no",
			  "Yama's ptrace_scope is 1, so only launching works; ask the "
			  "administrator for a system tracerd with its Yama broker on, or for "
			  "kernel.yama.ptrace_scope=0");
	else if (scope == 2)
		print_row("attach", "no",
			  "Yama's ptrace_scope is 2, for root only; ask the administrator for "
			  "kernel.yama.ptrace_scope=0 or 1");
	else
		print_row("attach", "no",
			  "Yama's ptrace_scope is 3; ask the administrator for "
			  "kernel.yama.ptrace_scope=0 or 1 in /etc/sysctl.d, and a reboot");
}

static void check_seccomp(void)
{
	if (!has_seccomp_filter())
		print_row("seccomp", "fine", "no filter is inherited here");
	else if (own_filter_allows_injection())
		print_row("seccomp", "fine",
			  "the filter inherited here allows the translator's calls");
	else
		print_row("seccomp", "limits",
			  "the filter inherited here blocks the translator; allow the calls that "
			  "trace-attach(1) lists under SECCOMP");
}

static void check_kernel(void)
{
	bool lacks_any = false;

	for (const struct facility *each = facilities; each->name; each++) {
		g_autofree char *text = g_strdup_printf("no %s, so %s", each->name, each->without);

		if (facility_is_missing(each)) {
			print_row("kernel", "limits", text);
			lacks_any = true;
		}
	}
	if (!lacks_any)
		print_row("kernel", "fine", "it lacks nothing that would limit a trace");
}

/* Returns whether the trace succeeded, and sets *said to its first line of complaint, or "". */
static bool try_mode(const struct connection *connection, enum trace_mode mode, char **said)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *errors = NULL;
	int status = -1;

	g_strv_builder_add_many(builder, self ?: "trace-attach", "--quiet", "--output=/dev/null",
				"--mode", trace_mode_name(mode), NULL);
	if (connection->private_pid)
		g_strv_builder_add(builder, "--private");
	else
		g_strv_builder_add_many(builder, "--socket", connection->path, NULL);
	if (mode == MODE_EXACT || mode == MODE_STEP)
		g_strv_builder_add(builder, "--trace-for-instrs=1000");
	if (mode == MODE_WATCH)
		g_strv_builder_add(builder, "--watch=0x10000:8");
	g_strv_builder_add_many(builder, "--", self ?: "trace-attach", "--version", NULL);

	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
		     NULL, NULL, &errors, &status, NULL);

	const char *line = errors ?: "cannot run trace-attach";

	if (g_str_has_prefix(line, OUR_PREFIX))
		line += strlen(OUR_PREFIX);
	*said = g_strndup(line, strcspn(line, "\n"));
	return status == 0;
}

static bool check_mode(const struct connection *connection, enum trace_mode mode)
{
	static const char *const uses[MODE_COUNT] = {
		[MODE_EXACT] = "every access, through the translator",
		[MODE_STEP] = "every access, by single-stepping",
		[MODE_SAMPLE] = "samples of accesses, at almost full speed",
		[MODE_WATCH] = "hardware watchpoints",
		[MODE_FAULTS] = "crash reports",
		[MODE_BURSTS] = "short exact windows, for a few per cent",
	};
	g_autofree char *said = NULL;
	bool works = try_mode(connection, mode, &said);
	bool uses_perf = mode == MODE_SAMPLE || mode == MODE_WATCH;

	print_row(trace_mode_name(mode),
		  !works  ? "no"
		  : *said ? "limited"
			  : "works",
		  *said ? said : uses[mode]);
	if (!works && uses_perf && kernel_setting("perf_event_paranoid") > 2 && geteuid() != 0 &&
	    !connection->hello->perf_broker)
		print_row("", "",
			  "have tracerd run as a system service, or: sysctl "
			  "kernel.perf_event_paranoid=2");
	return works;
}

bool doctor_run(const struct options *options)
{
	g_autoptr(GError) error = NULL;
	struct connection *connection = connection_open(options, &error);
	struct utsname system;
	bool any_works = false;

	uname(&system);
	printf("trace-attach %s on Linux %s, as uid %u\n\nSetup:\n", TRACERD_VERSION,
	       system.release, geteuid());
	if (!connection) {
		print_row("daemon", "no", error->message);
		return false;
	}

	g_autofree char *daemon =
		g_strdup_printf("version %s, %s %s", connection->hello->version,
				connection->private_pid ? "private, from" : "at", connection->path);

	/* It would wait for a request, and count against the user's limits meanwhile. */
	close_fd(&connection->fd);
	print_row("daemon", "works", daemon);
	check_attaching(connection);
	check_seccomp();
	check_kernel();
	puts("\nModes, each tried on a launched command:");
	for (enum trace_mode mode = 0; mode < MODE_COUNT; mode++)
		any_works |= check_mode(connection, mode);
	return any_works;
}
