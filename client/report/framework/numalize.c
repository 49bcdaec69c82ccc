#include "client/report/framework/numalize.h"

#include "client/common/private_file.h"
#include "client/report/framework/job.h"
#include "client/report/framework/output.h"
#include "client/report/framework/study.h"
#include "common/cleanup.h"

/* The counter in a file's name has six digits. */
#define MAX_INTERVALS 1000000

/* Traces of one program would overwrite each other's files, so each of many has a directory. */
static char *directory_of(const struct trace *trace)
{
	g_autofree char *name = g_path_get_basename(trace->name);

	return g_build_filename(study.numalize, trace->only ? NULL : name, NULL);
}

bool numalize_prepare(const struct trace *trace, GError **error)
{
	g_autofree char *directory = study.numalize ? directory_of(trace) : NULL;

	if (directory && g_mkdir_with_parents(directory, PRIVATE_DIRECTORY_MODE))
		return fail_errno(error, "cannot make the directory %s", directory);
	return true;
}

bool numalize_write(const struct trace *trace, uint64_t interval, const char *suffix,
		    numalize_writer *write_rows, void *context, GError **error)
{
	const char *command =
		json_string_value(json_array_get(json_at(trace->header, "command"), 0));
	g_autofree char *program = g_path_get_basename(command && *command ? command : "trace");
	g_autofree char *directory = directory_of(trace);
	g_autofree char *part =
		interval == NUMALIZE_WHOLE ? g_strdup("full") : g_strdup_printf("%06lu", interval);
	g_autofree char *path = g_strdup_printf("%s/%s.%s.%s", directory, program, part, suffix);
	int fd = output_open(path, error);

	if (fd < 0)
		return false;

	FILE *file = fdopen(fd, "w");

	if (!file) {
		close_fd(&fd);
		return fail_errno(error, "cannot write %s", path);
	}
	write_rows(context, file);

	bool failed = ferror(file);

	return (!fclose(file) && !failed) || fail_errno(error, "cannot write %s", path);
}

bool numalize_check_interval(uint64_t time, GError **error)
{
	return time / study.interval < MAX_INTERVALS ||
	       fail(error, ERROR_USAGE, "--interval %s gives over a million intervals",
		    study.interval_text);
}
