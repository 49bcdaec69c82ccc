#include "client/report/analyses/hot/live.h"

#include "client/report/framework/analysis.h"

#include <signal.h>
#include <sys/ioctl.h>

#define MOST_ROWS 6
#define LEAST_ROWS 2
/* A title, and a blank line and a heading for each table. */
#define OTHER_LINES 5
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define CLEAR_BELOW "\033[J"
#define SCROLL_ALL "\033[r"
#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

static volatile sig_atomic_t reserved; /* lines */

void live_end(void)
{
	static const char undo[] = SAVE_CURSOR SCROLL_ALL RESTORE_CURSOR WRAP CLEAR_BELOW;

	if (reserved && write(STDERR_FILENO, undo, strlen(undo)) >= 0)
		reserved = 0;
}

static void take_away_and_end(int number)
{
	live_end();
	signal(number, SIG_DFL);
	raise(number);
}

bool live_begin(GError **error)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

	if (!isatty(STDERR_FILENO))
		return fail(error, ERROR_USAGE, "--live needs a terminal on stderr");
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		signal(endings[i], take_away_and_end);
	atexit(live_end);
	return true;
}

static char *tables_of(const json_t *result, uint64_t time, size_t rows)
{
	g_autoptr(json_t) objects = json_sorted(json_at(result, "objects"), "accesses", true, rows);
	g_autoptr(json_t) lines = json_sorted(json_at(result, "lines"), "accesses", true, rows);
	g_autofree char *duration = format_duration(time);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return g_strdup("");
	fprintf(out, "Accesses in the first %s\n", duration);
	print_table(out, NULL, objects,
		    COLUMNS({"share", "share", COLUMN_PERCENT}, {"object", "name", COLUMN_TEXT}));
	print_table(out, NULL, lines,
		    COLUMNS({"share", "share", COLUMN_PERCENT}, {"line", "location", COLUMN_TEXT},
			    {"function", "function", COLUMN_TEXT}));
	fclose(out);
	return g_strchomp(text);
}

void live_show(const json_t *result, uint64_t time)
{
	struct winsize window = {0};

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);

	int rows = MIN((window.ws_row * 2 / 3 - OTHER_LINES) / 2, MOST_ROWS);
	int lines = 2 * rows + OTHER_LINES, above = window.ws_row - lines;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	/* A job in the background leaves the screen to others. */
	if (rows < LEAST_ROWS || !json_count_at(result, "accesses") ||
	    (foreground > 0 && foreground != getpgrp()))
		return;

	g_autofree char *tables = tables_of(result, time, rows);
	g_autoptr(GString) frame = g_string_new(NULL);

	if (reserved != lines) {
		live_end();
		for (int i = 0; i < lines; i++)
			g_string_append(frame, "\033D"); /* down, and scroll if need be */
		g_string_append_printf(frame, "\033[%dA", lines);
	}
	reserved = lines;
	g_string_append_printf(frame,
			       SAVE_CURSOR "\033[1;%dr\033[%d;1H" CLEAR_BELOW NO_WRAP
					   "%s" WRAP RESTORE_CURSOR,
			       above, above + 1, tables);
	fputs(frame->str, stderr);
}
