#include "client/report/exports/files.h"

#include "client/common/private_file.h"

#include <sys/resource.h>

/* The kernel's PID_MAX_LIMIT: no real tid is this large. */
#define TID_LIMIT (1U << 22)

static bool names_a_file(const char *path)
{
	return g_str_equal(path, "-") || strstr(path, "%t") ||
	       (g_file_test(path, G_FILE_TEST_EXISTS) ? !g_file_test(path, G_FILE_TEST_IS_DIR)
						      : g_str_has_suffix(path, ".gz"));
}

/* DynamoRIO opens every file in the directory, so it must hold no other trace's threads. */
static char *make_directory(const char *path, const char *suffix, const struct trace *trace,
			    GError **error)
{
	g_autofree char *name = trace_program_name(trace, "app");
	g_autofree char *inner = g_build_filename(path, "trace", NULL);

	if (g_mkdir_with_parents(inner, PRIVATE_DIRECTORY_MODE)) {
		fail_errno(error, "cannot make the directory %s", inner);
		return NULL;
	}

	g_autoptr(GDir) directory = g_dir_open(inner, 0, NULL);

	if (directory && g_dir_read_name(directory)) {
		fail(error, ERROR_USAGE,
		     "%s already has files; remove them, or name a new directory", inner);
		return NULL;
	}
	g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_');
	return g_strdup_printf("%s/drmemtrace.%.64s.%%t.0000.trace%s", inner, name, suffix);
}

static void allow_a_file_for_each_thread(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool files_open(struct files *files, const struct format *format, const char *path,
		const char *suffix, const struct trace *trace, GError **error)
{
	*files = (struct files){format, .tids = SCOPE_MAP()};
	allow_a_file_for_each_thread();
	if (format == &drmemtrace_format && !names_a_file(path))
		files->pattern = OWNED(make_directory(path, suffix, trace, error), g_free);
	else if (*suffix)
		fail(error, ERROR_USAGE,
		     "--compress is for a drmemtrace directory; "
		     "a file is compressed if it ends in .gz, .xz, .bz2 or .zst");
	else if (strstr(path, "%t"))
		files->pattern = path;
	else
		files->whole = sink_open(path, error);
	return files->pattern || files->whole;
}

bool files_close(struct files *files, GError **error)
{
	return !files->whole || sink_close(g_steal_pointer(&files->whole), error);
}

/* After an exec, or in a long run, one tid names several threads. */
static uint32_t unused_tid(struct files *files, uint32_t tid)
{
	void *key = KEY(tid);

	/* Start from the number that this tid got last. */
	tid = GPOINTER_TO_UINT(g_hash_table_lookup(files->tids, key)) ?: tid;
	while (g_hash_table_contains(files->tids, KEY(tid)))
		/* Going round once would bring the same numbers again. */
		tid = tid > UINT32_MAX - TID_LIMIT ? tid % TID_LIMIT + TID_LIMIT + 1
						   : tid + TID_LIMIT;
	g_hash_table_add(files->tids, KEY(tid));
	g_hash_table_insert(files->tids, key, KEY(tid));
	return tid;
}

bool files_connect(struct files *files, struct thread_output *output, GError **error)
{
	if (files->whole && files->threads && !files->format->mixes_threads) {
		files->left_out++;
		return true;
	}
	files->threads++;
	if (files->whole) {
		output->sink = files->whole;
		return true;
	}
	output->tid = unused_tid(files, output->tid);

	g_autoptr(GString) path = g_string_new(files->pattern);
	g_autofree char *tid = g_strdup_printf("%u", output->tid);

	g_string_replace(path, "%t", tid, 0);
	output->sink = sink_open(path->str, error);
	return output->sink;
}

bool files_disconnect(struct files *files, struct thread_output *output, GError **error)
{
	struct sink *sink = g_steal_pointer(&output->sink);

	return !sink || sink == files->whole || sink_close(sink, error);
}
