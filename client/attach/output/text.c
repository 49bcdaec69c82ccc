#include "client/attach/output/text.h"

#include "client/model/access_line.h"
#include "client/model/events.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define MAX_CALLERS 4
#define REMEDY "make room, or use -o FILE, which is far smaller"

static bool write_lines(struct text_printer *printer, GString *lines)
{
	GError **error = &printer->live.error;

	if (lines->len > room_left(printer->room, lines->len)) {
		g_autofree char *bound = room_describe(printer->room);

		return fail(error, ERROR_FAILED,
			    "stdout: the trace ended early in order %s; " REMEDY, bound);
	}
	room_spend(printer->room, lines->len);
	for (size_t done = 0; done < lines->len;) {
		ssize_t size = write(STDOUT_FILENO, lines->str + done, lines->len - done);

		/* A launched command shares stdout, and may have made it non-blocking. */
		if (size < 0 && errno == EAGAIN)
			poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
		else if (size < 0 && errno != EINTR)
			return fail(error, ERROR_FAILED, "cannot write to stdout: %s; %s",
				    g_strerror(errno),
				    errno == EPIPE ? "its reader has gone, so tracing ends; use -o "
						     "FILE to keep a whole trace"
						   : REMEDY);
		done += MAX(size, 0);
	}
	g_string_truncate(lines, 0);
	return true;
}

/* Writes up to PIPE_BUF are atomic, so a command's own output falls between our lines. */
static bool end_line(struct text_printer *printer, GString *lines, size_t line_start)
{
	g_string_append_c(lines, '\n');
	if (lines->len <= PIPE_BUF)
		return true;

	g_autofree char *last = g_strdup(lines->str + line_start);

	if (!write_lines(printer, g_string_truncate(lines, line_start)))
		return false;
	g_string_append(lines, last);
	return true;
}

/* The line has named the program's innermost function at the access, so the callers begin after
 * that. */
static void append_callers(GString *out, struct program *program, uint32_t space, uint64_t snapshot,
			   uint64_t access_pc)
{
	struct call_stack stack = program_snapshot_stack(program, snapshot);
	size_t shown = 0;

	for (size_t i = 0; i < stack.count && shown < MAX_CALLERS; i++) {
		uint64_t pc = i ? stack_pc(stack, i) : access_pc;
		const struct code_location *location =
			module_locate(program_module_at(program, space, pc), pc);
		size_t first = i ? 0 : location_own_frame(location) - location->frames + 1;

		for (size_t frame = first; frame < location->count && shown < MAX_CALLERS;
		     frame++, shown++) {
			g_string_append(out, shown ? " < " : "  < ");
			append_escaped_text(out, location->frames[frame].function ?: "?");
		}
	}
}

/* `hit` is the thread's latest. Its last access gets the value, and the nearest callers. */
static void append_hit(GString *out, struct program *program, const struct tracerd_event *hit,
		       const struct tracerd_batch *batch, const struct tracerd_record *access)
{
	if (access + 1 < batch->records + batch->count && access[1].kind <= TRACERD_FLUSH)
		return;
	if (hit->fields[3])
		g_string_append_printf(out, "  %c 0x%" PRIx64,
				       hit->fields[4] & TRACERD_HIT_VALUE_READ_LATER ? '~' : '=',
				       hit->fields[2]);
	if (hit->fields[4] & TRACERD_HIT_EXTENT_UNKNOWN)
		g_string_append(out, "  (extent unknown)");
	if (hit->fields[4] & TRACERD_HIT_CODE_READ_LATER)
		g_string_append(out, "  (generated code)");
	append_callers(out, program, batch->space, hit->fields[0], access->instruction->pc);
}

struct lines {
	struct program *program;
	struct dense tails; /* for append_access_line() */
	struct dense hits;  /* struct latest_hit, by thread */
	GString *text;
	bool is_watching;
};

struct latest_hit {
	bool is_known;
	struct tracerd_event event;
};

static bool print_batch(struct text_printer *printer, struct lines *lines,
			const struct tracerd_batch *batch)
{
	struct latest_hit *hit = DENSE_AT(&lines->hits, struct latest_hit, batch->thread);

	FOR_EACH_RECORD (record, batch) {
		size_t line_start = lines->text->len;

		/* Only code gets names here, so the heap need not be followed. */
		if (record->kind == TRACERD_MAP)
			program_follow(lines->program, batch, record);
		else if (record->kind == TRACERD_WATCH_HIT)
			*hit = (struct latest_hit){true, *record->event};
		if (record->kind == TRACERD_KERNEL_ACCESS && lines->is_watching &&
		    !printer->is_muted) {
			append_kernel_line(lines->text, lines->program, batch,
					   record->event->fields);
			if (!end_line(printer, lines->text, line_start))
				return false;
		}
		if (record->kind > TRACERD_FLUSH || printer->is_muted)
			continue;
		append_access_line(lines->text, lines->program, &lines->tails, batch->tid, record);
		append_value(lines->text, batch, record);
		if (hit->is_known)
			append_hit(lines->text, lines->program, &hit->event, batch, record);
		if (!end_line(printer, lines->text, line_start))
			return false;
	}
	return write_lines(printer, lines->text);
}

static void print_trace(void *context, struct tracerd_reader *reader, struct program *program)
{
	struct text_printer *printer = context;
	struct lines *lines = SCOPE_NEW(struct lines, 1);
	g_autoptr(GString) text = g_string_new(NULL);
	const struct tracerd_batch *batch;
	enum tracerd_status status = TRACERD_END;

	*lines = (struct lines){program, .text = text, json_at(program->header, "watches")};
	while (!printer->is_muted && (status = tracerd_reader_next(reader, &batch)) == TRACERD_OK)
		if (!print_batch(printer, lines, batch))
			return;
	/* Whoever cut the trace has a better reason to give. */
	if (status < 0 && status != TRACERD_ERROR_CUT)
		fail(&printer->live.error, ERROR_FAILED, "%s", tracerd_reader_error(reader));
}

bool text_printer_start(struct text_printer *printer, bool shares_stdout, int *fd, GError **error)
{
	*printer = (struct text_printer){
		.live = {TRACERD_WANT_ACCESSES | TRACERD_WANT_VALUES | TRACERD_WANT_EVENTS,
			 print_trace, .context = printer},
		.room = room_new(STDOUT_FILENO, (struct room_terms){.is_shared = shares_stdout}),
	};
	return live_reader_start(&printer->live, fd, error);
}
