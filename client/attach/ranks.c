#include "client/attach/ranks.h"

#include "client/attach/output/header.h"
#include "client/common/containers.h"

#include <string.h>
#include <unistd.h>

#define STAT_PARENT 4
#define STAT_USER_TIME 14
#define DEEPEST_ANCESTOR 64

struct candidate {
	pid_t pid;
	uint32_t rank, source;
	uint64_t user_time;
};

static uint64_t stat_field(pid_t pid, unsigned number)
{
	g_auto(GStrv) whole = process_words(pid, "stat");
	/* The second field is the name, which may hold anything. */
	const char *rest = whole[0] ? strrchr(whole[0], ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(rest ?: "", " ", -1);

	return number - 2 < g_strv_length(fields) ? g_ascii_strtoull(fields[number - 2], NULL, 10)
						  : 0;
}

static bool is_in_job(G_GNUC_UNUSED pid_t pid, char **environment, const void *job)
{
	const char *id = g_environ_getenv(environment, "SLURM_JOB_ID"),
		   *step = g_environ_getenv(environment, "SLURM_STEP_ID");
	g_autofree char *whole = g_strconcat(id, ".", step, NULL);

	/* A batch script is no rank, though what it runs has SLURM_PROCID. Nor is our own step. */
	if (!id || !(g_str_equal(id, job) || g_str_equal(whole, job)))
		return false;
	if (!step)
		return g_environ_getenv(environment, "PMIX_RANK") ||
		       g_environ_getenv(environment, "PMI_RANK");
	return g_strcmp0(step, g_getenv("SLURM_STEP_ID")) ||
	       g_strcmp0(id, g_getenv("SLURM_JOB_ID"));
}

static bool descends_from(pid_t pid, G_GNUC_UNUSED char **environment, const void *launcher)
{
	for (unsigned i = 0; i < DEEPEST_ANCESTOR && pid > 1; i++)
		if ((pid = (pid_t)stat_field(pid, STAT_PARENT)) == *(const pid_t *)launcher)
			return true;
	return false;
}

/* A rank may be a script and the program that it runs. The busiest stands for it. */
static GArray *find(bool (*belongs)(pid_t, char **, const void *), const void *context)
{
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct candidate));
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	GArray *pids = SCOPE_ARRAY(pid_t);

	for (const char *name; processes && (name = g_dir_read_name(processes));) {
		struct candidate found = {.pid = (pid_t)g_ascii_strtoll(name, NULL, 10)};
		g_auto(GStrv) environment = found.pid > 0 && found.pid != getpid()
						    ? process_words(found.pid, "environ")
						    : NULL;
		int rank = environment ? rank_in(environment, &found.source) : -1;

		if (rank < 0 || !belongs(found.pid, environment, context))
			continue;
		found.rank = rank;
		found.user_time = stat_field(found.pid, STAT_USER_TIME);
		g_array_prepend_val(all, found);
	}
	RANK_BY(all, struct candidate, user_time);
	SORT_BY(all, struct candidate, rank);
	SORT_BY(all, struct candidate, source);

	const struct candidate *first = (const struct candidate *)all->data;

	FOR_EACH (const struct candidate, each, all)
		if (each->source == first->source && (each == first || each->rank != each[-1].rank))
			g_array_append_val(pids, each->pid);
	return pids;
}

GArray *ranks_of_job(const char *job)
{
	return find(is_in_job, job);
}

GArray *ranks_of_launcher(pid_t launcher)
{
	return find(descends_from, &launcher);
}
