#include "client/attach/summary.h"

#include "client/attach/children.h"
#include "client/attach/cli/message.h"
#include "client/model/findings/findings.h"
#include "common/escape.h"
#include "common/quantity.h"

#include <unistd.h>

static void append_count(GString *text, const char *before, uint64_t count, const char *noun,
			 const char *plural)
{
	g_autofree char *number = format_count(count);

	g_string_append_printf(text, "%s%s %s%s", before, number, noun, count == 1 ? "" : plural);
}

/* Sampling and watching record one instruction for each sample or hit. */
static const char *unit_of(const struct session *session)
{
	enum trace_mode mode = session->options->request.mode;

	return mode == MODE_SAMPLE ? "sample" : mode == MODE_WATCH ? "hit" : "instruction";
}

void show_progress(const struct session *session, const struct progress *progress)
{
	const struct options *options = session->options;

	/* Lines of text on the same terminal are progress enough. */
	if (options->quiet || (!options->output && isatty(STDOUT_FILENO)))
		return;

	g_autofree char *time = format_duration(progress->elapsed_ns);
	g_autofree char *size = format_size(output_size(&session->output));
	g_autoptr(GString) text = g_string_new(time);

	append_count(text, ": ", progress->instructions, unit_of(session), "s");
	append_count(text, ", ", progress->threads, "thread", "s");
	if (options->output)
		g_string_append_printf(text, ", %s", size);
	if (progress->lost)
		append_count(text, ", ", progress->lost, "lost", "");
	if (!options->command)
		g_string_append(text, " (Ctrl-C detaches)");
	show_status(text->str);
}

static const char *reason_for_end(const char *end)
{
	static const char *const reasons[][2] = {
		{"exit", "the target exited"},
		{"stop", "detached on request"},
		{"duration", "detached after --duration"},
		{"size", "detached at --max-size"},
		{"windows", "detached after the last window or record"},
		{"refused", "detached from a target that you may no longer trace"},
		{"debugger", "detached so that the target can use ptrace"},
		{"stalled", "detached because the reader stalled"},
		{"time-limit", "detached at the administrator's time limit"},
		{"shutdown", "detached because the daemon is stopping"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
		if (strcmp(end, reasons[i][0]) == 0)
			return reasons[i][1];
	return NULL;
}

static void say_totals(const struct session *session)
{
	const struct progress *result = session->result;
	g_autofree char *time = format_duration(result->elapsed_ns);
	g_autoptr(GString) text = g_string_new(NULL);

	if (session->options->request.mode != MODE_FAULTS) {
		append_count(text, "", result->instructions, unit_of(session), "s");
		append_count(text, ", ", result->lost, "lost", "");
		g_string_append(text, "; ");
	}
	append_count(text, "", result->threads, "thread", "s");
	g_string_append_printf(text, " in %s, engine %s", time, result->engine);
	if (session->options->request.mode == MODE_BURSTS) {
		append_count(text, "; ", result->bursts, "burst", "s");
		g_string_append_printf(text, " cost up to %.1f%%",
				       100 * (double)result->cost_ns /
					       (double)MAX(result->elapsed_ns, 1));
	}
	if (*result->source)
		g_string_append_printf(text, " (%s)", result->source);
	if (result->missed_ticks) {
		append_count(text, "; ", result->missed_ticks, "tick", "s");
		g_string_append(text, " found no access in time");
	}
	say("%s", text->str);
}

static void say_end(const struct session *session, bool was_ended)
{
	const char *end = session->result->end;
	const char *reason = reason_for_end(end);
	const struct launch *launch = &session->launch;
	bool runs_on = launch->released && strcmp(end, "exit") != 0 && !launch_has_exited(launch);

	say("%s%s%s", reason ?: "tracing ended: ", reason ? "" : end,
	    was_ended ? "; the command was ended"
	    : runs_on ? "; waiting for the command, which runs on untraced"
		      : "");
}

static void say_next_step(const struct session *session)
{
	const struct request *request = &session->options->request;
	const char *path = session->output.path;

	if (!path || session->options->report || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return;

	g_autofree char *size = format_size(output_size(&session->output));
	g_autofree char *operand = g_strconcat(*path == '-' ? "./" : "", path, NULL);
	g_autofree char *word = quote_for_shell(operand);

	say("wrote %s to %s; next: trace-report %s %s", size, path,
	    request->allocations || request->mode == MODE_FAULTS ? "heap" : "summary", word);
}

/* What makes a trace less than was asked for is said even with --quiet. */
static void say_shortfalls(const struct session *session)
{
	const struct request *request = &session->options->request;
	const struct progress *result = session->result;
	g_autofree char *lost = format_count(result->lost);

	if (result->lost)
		say_warning("%s lost; trace-report counts shows where%s", lost,
			    request->mode == MODE_SAMPLE ? ", and a lower --frequency loses fewer"
							 : "");
	if (session->output.watcher.misses_allocator && session->questions.allocators.has_malloc)
		say_warning(MISSED_ALLOCATOR);
	if (request->trace_after && !result->instructions)
		say_warning("the trace is empty: it ended within --trace-after-instrs");
}

void say_summary(const struct session *session, bool was_ended)
{
	if (!output_size(&session->output)) {
		say("stopped before tracing began");
		return;
	}
	say_shortfalls(session);
	if (!session->options->quiet) {
		say_totals(session);
		say_end(session, was_ended);
		say_next_step(session);
	}
	say_untraced_children(session->options, session->result->untraced_children);
}
