/* What trace-attach says on stderr, and how it exits. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
	EXIT_USAGE = 2,
	EXIT_TRACING_FAILED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

/* One line, escaped, after the program's name. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define say_warning(...) say("warning: " __VA_ARGS__)
/* Says the error, and returns the exit status for it. */
int say_error(const GError *error);

/* Replaces the status line, if stderr is a terminal that we have in the foreground. NULL clears. */
void show_status(const char *text);
/* Whether stderr is a terminal that is ours to draw on. */
bool may_draw(void);
