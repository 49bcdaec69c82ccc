/* Copies into the trace the perf-PID.map in which a JIT compiler has named its code. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"
#include "client/symbols/image.h"
#include "common/cleanup.h"
#include "common/proc/status.h"

#include <fcntl.h>
#include <sys/stat.h>

#define STAT_START_TIME 22

struct jit_map {
	pid_t pid, own_pid; /* the second as its namespace has it */
	uid_t uid;
	int64_t started; /* on the wall clock, in seconds */
	int directory;	 /* its /tmp, which may be gone when it has ended */
};

static int64_t start_time_of(int process)
{
	g_autoptr(GString) text = proc_read(process, "stat", PAGE_SIZE);
	const char *at = text ? strrchr(text->str, ')') : NULL;
	struct timespec since_boot;

	for (unsigned field = 2; at && field < STAT_START_TIME; field++)
		at = strchr(at + 1, ' ');
	clock_gettime(CLOCK_BOOTTIME, &since_boot);
	return at ? time(NULL) - since_boot.tv_sec +
			       g_ascii_strtoll(at, NULL, 10) / sysconf(_SC_CLK_TCK)
		  : INT64_MAX;
}

static bool is_our_tmp(int directory)
{
	struct stat theirs, ours;

	return fstat(directory, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void jit_map_clear(struct jit_map *map)
{
	close_fd(&map->directory);
}

void jit_maps_expect(struct questions *questions, pid_t pid)
{
	AUTO_CLOSE int process = proc_open(pid, NULL);
	struct task_status status;

	if (!questions->options->output || process < 0 ||
	    !task_status_read(process, 0, &status, NULL))
		return;
	if (!questions->jit_maps) {
		questions->jit_maps = SCOPE_ARRAY(struct jit_map);
		g_array_set_clear_func(questions->jit_maps, (GDestroyNotify)jit_map_clear);
	}

	struct jit_map map = {pid, status.innermost_tid, status.uids[1], start_time_of(process),
			      -1};

	/* Only the first process keeps a descriptor, as a build has thousands. */
	if (!questions->jit_maps->len)
		map.directory = openat(process, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (map.directory >= 0 && is_our_tmp(map.directory))
		close_fd(&map.directory);
	g_array_append_val(questions->jit_maps, map);
}

/* Anybody can write to /tmp, and an earlier process may have had the pid. */
static void note_map(struct questions *questions, const struct jit_map *map)
{
	g_autofree char *path = map->directory < 0
					? g_strdup_printf("/tmp/perf-%d.map", map->own_pid)
					: g_strdup_printf("/proc/self/fd/%d/perf-%d.map",
							  map->directory, map->own_pid);
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_uid != map->uid || status.st_mtime < map->started - 2)
		return;
	if (status.st_size > LARGEST_NOTE) {
		say_warning("%s is too large for the trace, so generated code gets no names", path);
		return;
	}

	g_autofree char *text = g_malloc(status.st_size);
	ssize_t size = read(fd, text, status.st_size);

	if (size > 0)
		output_note(questions->output, TRACERD_NOTE_JIT_MAP, map->pid, text, size,
			    questions->failure);
}

void jit_maps_finish(struct questions *questions)
{
	for (size_t i = 0;
	     questions->jit_maps && i < questions->jit_maps->len && !*questions->failure; i++)
		note_map(questions, &g_array_index(questions->jit_maps, struct jit_map, i));
}
