#include "client/report/framework/numalize.h"

#include "client/common/private_file.h"
#include "client/report/framework/results.h"

/* The counter in a file's name has six digits. */
#define MAX_INTERVALS 1000000

/* Traces of one program would overwrite each other's files, so each of many has a directory. */
static char *directory_of(const struct trace *trace)
{
	g_autofree char *name = g_path_get_basename(trace->name);

	return g_build_filename(settings.numalize, trace->only ? NULL : name, NULL);
}

bool numalize_prepare(const struct trace *trace, GError **error)
{
	g_autofree char *directory = settings.numalize ? directory_of(trace) : NULL;

	if (directory && g_mkdir_with_parents(directory, PRIVATE_DIRECTORY_MODE))
		return fail_errno(error, "cannot make the directory %s", directory);
	return true;
}

bool numalize_write(const struct trace *trace, uint64_t interval, const char *suffix,
		    numalize_writer *write_rows, void *context, GError **error)
{
	g_autofree char *program = trace_program_name(trace, "trace");
	g_autofree char *directory = directory_of(trace);
	g_autofree char *part =
		interval == NUMALIZE_WHOLE ? g_strdup("full") : g_strdup_printf("%06lu", interval);
	g_autofree char *path = g_strdup_printf("%s/%s.%s.%s", directory, program, part, suffix);
	FILE *file = output_fopen(path, error);

	if (file)
		write_rows(context, file);
	return file && output_fclose(file, path, error);
}

bool numalize_check_interval(uint64_t time, GError **error)
{
	return time / settings.interval < MAX_INTERVALS ||
	       fail(error, ERROR_USAGE, "--interval %s gives over a million intervals",
		    settings.interval_text);
}
