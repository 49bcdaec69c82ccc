#include "client/attach/cli/message.h"

#include "client/common/text.h"
#include "common/cleanup.h"
#include "common/error.h"
#include "common/escape.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static GMutex lock;
static bool status_is_shown;

void say(const char *format, ...)
{
	g_autofree char *raw = FORMAT_ARGUMENTS(format);
	g_autofree char *text = escape_text(raw);
	LOCK_UNTIL_RETURN(&lock);

	fprintf(stderr, "%strace-attach: %s\n", status_is_shown ? ERASE_LINE : "", text);
	status_is_shown = false;
}

int say_error(const GError *error)
{
	say("%s", error->message);
	return g_error_matches(error, TRACERD_ERROR, ERROR_USAGE) ? EXIT_USAGE
								  : EXIT_TRACING_FAILED;
}

bool may_draw(void)
{
	/* A terminal that is not our controlling one has no foreground to ask about. */
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	struct termios settings;

	/* A pager, an editor or a prompt takes the terminal out of canonical mode. */
	return tcgetattr(STDERR_FILENO, &settings) == 0 && (settings.c_lflag & ICANON) &&
	       (foreground <= 0 || foreground == getpgrp()) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void show_status(const char *text)
{
	LOCK_UNTIL_RETURN(&lock);
	struct winsize window = {0};

	if ((!text && !status_is_shown) || !may_draw())
		return;
	/* A line that wraps cannot be drawn over. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, ERASE_LINE "%.*s", (window.ws_col ?: 80) - 1, text ?: "");
	status_is_shown = text != NULL;
}
