#include "client/attach/cli/message.h"
#include "client/attach/doctor.h"
#include "client/attach/job.h"
#include "client/attach/list.h"
#include "client/attach/session.h"
#include "common/streams.h"

#include <stdio.h>

static int run(struct options *options)
{
	g_autoptr(GError) error = NULL;

	switch (options->action) {
	case ACTION_TRACE:
		return (options->job || options->ranks ? job_run : session_run)(options);
	case ACTION_LIST:
		list_run(options, &error);
		break;
	case ACTION_DOCTOR:
		if (!doctor_run(options))
			return EXIT_TRACING_FAILED;
		/* Its verdict is the exit status. */
		if (stdout_is_closed())
			return 0;
		break;
	case ACTION_HELP:
		options_print_help();
		break;
	case ACTION_VERSION:
		puts("trace-attach " TRACERD_VERSION);
		break;
	}
	if (!error && fflush(stdout) != 0)
		fail_errno(&error, "cannot write to stdout");
	return error ? say_error(error) : 0;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct options options;

	streams_guard();
	SCOPE_UNTIL_RETURN;
	return options_parse(&options, argc, argv, &error) ? run(&options) : say_error(error);
}
