#include "client/attach/report/gather.h"

#include "client/attach/cli/message.h"
#include "client/attach/report/command.h"
#include "client/common/containers.h"
#include "common/cleanup.h"

#include <fcntl.h>
#include <sys/stat.h>

#define REPORT_SUFFIX ".json"
#define ABSENCE_SUFFIX ".none"

/* An mpirun inside a Slurm job comes first. Each run has its own value of the second variable. */
static const struct launcher {
	const char *ranks, *run[3];
} launchers[] = {
	{"OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
	{"SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

char *gather_directory_of_job(unsigned *ranks)
{
	FOR_EACH_ITEM (const struct launcher, launcher, launchers, G_N_ELEMENTS(launchers)) {
		const char *count = g_getenv(launcher->ranks), *first = g_getenv(launcher->run[0]);
		guint64 number = 0;

		if (!count)
			continue;
		if (!first || !g_ascii_string_to_unsigned(count, 10, 2, UINT_MAX, &number, NULL))
			return NULL;

		g_autofree char *run = g_strconcat(first, " ", g_getenv(launcher->run[1]), NULL);
		g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, run, -1);

		*ranks = number;
		return g_strdup_printf(".tracerd-report-%.16s", hash);
	}
	return NULL;
}

/* Others may be able to write to the working directory. */
static bool make_directory(const char *directory, GError **error)
{
	struct stat status;

	if (mkdir(directory, S_IRWXU) < 0 && errno != EEXIST)
		return fail_errno(error, "cannot make %s for the ranks' reports", directory);
	return (lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
		status.st_uid == geteuid()) ||
	       fail(error, ERROR_REFUSED, "%s is not a directory of yours", directory);
}

bool gather_leave(const char *directory, int rank, char **words, int trace, GError **error)
{
	g_autofree char *draft = g_strdup_printf("%s/%d", directory, rank);

	if (!make_directory(directory, error))
		return false;

	AUTO_CLOSE int out =
		open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
	const struct report_command command = {
		words, (const char *const[]){"--json", TRACE_OPERAND, NULL}, trace, .out = out};

	if (out < 0)
		return fail_errno(error, "cannot write %s", draft);

	bool has_one = trace >= 0 && report_command_run(&command, error);
	g_autofree char *path = g_strconcat(draft, has_one ? REPORT_SUFFIX : ABSENCE_SUFFIX, NULL);

	/* On NFS, other nodes see the bytes only after that. */
	close_fd(&out);
	if (rename(draft, path) < 0 && has_one)
		return fail_errno(error, "cannot write %s", path);
	return has_one || trace < 0;
}

static GPtrArray *files_in(const char *directory, const char *suffix)
{
	g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (g_str_has_suffix(name, suffix))
			g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
	return paths;
}

bool gather_is_last(const char *directory, unsigned ranks)
{
	g_autoptr(GPtrArray) reports = files_in(directory, REPORT_SUFFIX),
			     absences = files_in(directory, ABSENCE_SUFFIX);
	g_autofree char *token = g_build_filename(directory, "merging", NULL);

	return reports->len + absences->len >= ranks && mkdir(token, S_IRWXU) == 0;
}

bool gather_merge(const char *directory, char **words, int out, GError **error)
{
	g_autoptr(GPtrArray) reports = files_in(directory, REPORT_SUFFIX),
			     absences = files_in(directory, ABSENCE_SUFFIX);
	const char *json = g_strv_contains((const char *const *)words, "--json") ? "--json" : NULL;
	bool has_any = reports->len;

	g_ptr_array_add(reports, NULL);

	const struct report_command command = {(char *[]){"merge", (char *)json, NULL},
					       (const char *const *)reports->pdata, -1, .out = out};

	if (absences->len)
		say_warning("%u of the ranks gave no report", absences->len);
	if (has_any && !report_command_run(&command, error)) {
		g_prefix_error(error, "the ranks' reports are in %s, and ", directory);
		return false;
	}

	g_autoptr(GPtrArray) all = files_in(directory, "");

	FOR_EACH_POINTER (const char, path, all)
		remove(path);
	rmdir(directory);
	return true;
}
