/* Runs trace-report. */
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct report_command {
	char **words;		 /* after the program's name */
	const char *const *more; /* and after those */
	int trace;		 /* it is at TRACE_OPERAND; or -1 */
	int out;		 /* its stdout */
	bool is_in_background;	 /* it gets only time that no other task wants, and ends with us */
};

#define TRACE_OPERAND "/dev/fd/3"

bool report_command_start(const struct report_command *command, pid_t *pid, GError **error);
/* Also waits. Findings are no failure. */
bool report_command_run(const struct report_command *command, GError **error);
