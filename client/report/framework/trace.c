#include "client/report/framework/trace.h"

#include "client/report/framework/decoder_thread.h"
#include "proto/reader.h"

#include <fcntl.h>

/* Analyses take an access apart into lines and pages, so no header may make these tiny. */
#define SMALLEST_LINE 16
#define SMALLEST_PAGE 4096

static uint64_t power_of_two_or(uint64_t value, uint64_t least, uint64_t otherwise)
{
	return value >= least && !(value & (value - 1)) && value <= UINT32_MAX ? value : otherwise;
}

static void warn_of_file(void *trace, const char *message)
{
	trace_warn(trace, "%s", message);
}

static bool read_header(struct trace *trace, GError **error)
{
	trace->program = program_new(trace->reader, warn_of_file, trace);
	trace->header = trace->program->header;
	if (!json_is_object(trace->header))
		return fail(error, ERROR_FAILED, "%s: the trace's header is damaged", trace->name);

	const char *engine = json_text_at(trace->header, "engine");
	/* The first release had only one, and did not name it. */
	const char *architecture = json_text_at(trace->header, "architecture");

	if (*architecture && !g_str_equal(architecture, TRACE_ARCHITECTURE))
		return fail(error, ERROR_UNSUPPORTED,
			    "%s is a trace of %s code, and this trace-report decodes "
			    "only " TRACE_ARCHITECTURE,
			    trace->name, architecture);
	trace->line_size =
		power_of_two_or(json_count_at(trace->header, "line_size"), SMALLEST_LINE, 64);
	trace->page_size =
		power_of_two_or(json_count_at(trace->header, "page_size"), SMALLEST_PAGE, 4096);
	trace->bursts = g_str_equal(engine, "bursts");
	trace->exact = (trace->bursts || g_str_equal(engine, "translate") ||
			g_str_equal(engine, "step")) &&
		       !json_array_size(json_at(trace->header, "watches"));
	return true;
}

static bool start_reading(struct trace *trace, const struct tracerd_options *options,
			  GError **error)
{
	bool is_stdin = g_str_equal(trace->name, "-");

	if (is_stdin && isatty(STDIN_FILENO))
		return fail(error, ERROR_USAGE, "stdin is a terminal; pipe a trace into it");

	int *fd = SCOPE_NEW(int, 1);

	*fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
		       : open(trace->name, O_RDONLY | O_CLOEXEC);
	if (*fd < 0)
		return fail_errno(error, "cannot open %s", trace->name);
	OWNED(fd, close_fd);

	enum tracerd_status status = tracerd_reader_open(*fd, options, &trace->reader);

	OWNED(trace->reader, tracerd_reader_close);
	if (status != TRACERD_OK)
		return fail(error, ERROR_FAILED, "%s: %s", trace->name,
			    tracerd_reader_error(trace->reader));
	return read_header(trace, error);
}

struct trace *trace_open(const char *name, const struct tracerd_options *options, GError **error)
{
	struct scope *scope = scope_begin();
	struct trace *trace = SCOPE_NEW(struct trace, 1);

	trace->scope = scope;
	trace->name = name;
	trace->want = options->want;
	trace->warnings = OWNED(json_array(), json_decref);
	if (start_reading(trace, options, error))
		return trace;
	trace_close(trace);
	return NULL;
}

void trace_close(struct trace *trace)
{
	if (trace)
		scope_end(trace->scope);
}

void trace_decode_on_thread(struct trace *trace)
{
	trace->decoder = decoder_thread_start(trace->reader, trace->want & WANT_RUNS);
}

static enum tracerd_status next_batch(struct trace *trace, const struct tracerd_batch **batch)
{
	if (trace->decoder)
		return decoder_thread_next(trace->decoder, batch, &trace->position);

	enum tracerd_status status = tracerd_reader_next(trace->reader, batch);

	trace->position = tracerd_reader_position(trace->reader);
	return status;
}

bool trace_next(struct trace *trace, const struct tracerd_batch **batch, GError **error)
{
	enum tracerd_status status = next_batch(trace, batch);

	if (status == TRACERD_OK)
		return true;
	*batch = NULL;
	if (status == TRACERD_END)
		trace->footer = OWNED(
			json_loads(tracerd_reader_footer(trace->reader), JSON_ALLOW_NUL, NULL),
			json_decref);
	else if (status == TRACERD_ERROR_CUT || status == TRACERD_ERROR_DAMAGED)
		trace->damage = tracerd_reader_error(trace->reader);
	else
		return fail(error, ERROR_FAILED, "%s: %s", trace->name,
			    tracerd_reader_error(trace->reader));
	return true;
}

void trace_warn(struct trace *trace, const char *format, ...)
{
	g_autofree char *message = FORMAT_ARGUMENTS(format);
	g_autoptr(json_t) text = json_text(message);

	FOR_EACH_JSON (said, trace->warnings)
		if (json_equal(said, text))
			return;
	json_array_append(trace->warnings, text);
}

char *trace_program_name(const struct trace *trace, const char *otherwise)
{
	const char *path = json_string_value(json_array_get(json_at(trace->header, "command"), 0));

	return g_path_get_basename(path && *path ? path : otherwise);
}

const char *trace_engine(const struct trace *trace)
{
	const char *last = json_text_at(trace->footer, "engine");

	return *last ? last : json_text_at(trace->header, "engine");
}

json_t *trace_describe(const struct trace *trace)
{
	static const char *const from_header[] = {"command", "pid",  "host",
						  "rank",    "mode", "start_unix_ns"};
	static const char *const from_footer[] = {"fallback", "end", "bursts", "user_ns",
						  "cost_ns"};
	json_t *about =
		json_pack("{s:o, s:o, s:b, s:b, s:b}", "file", json_text(trace->name), "engine",
			  json_text(trace_engine(trace)), "complete", !trace->damage, "exact",
			  trace->exact && !trace->bursts, "estimate",
			  trace->bursts || g_str_equal(trace_engine(trace), "sample"));

	/* jansson sets nothing for a member that is missing. */
	for (size_t i = 0; i < G_N_ELEMENTS(from_header); i++)
		json_object_set(about, from_header[i], json_at(trace->header, from_header[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(from_footer); i++)
		json_object_set(about, from_footer[i], json_at(trace->footer, from_footer[i]));
	json_object_set(about, "warnings", trace->warnings);
	return about;
}

bool result_has_runs(const json_t *result)
{
	return json_is_true(json_at(result, "trace.exact")) ||
	       g_str_equal(json_text_at(result, "trace.engine"), "bursts");
}
