#include "client/attach/report/live.h"

#include "client/attach/report/command.h"
#include "common/cleanup.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#define LOOK_INTERVAL_US 100000
#define PIECE_BYTES (1 << 20)

struct live_table {
	int file, pipe;
	pid_t viewer;
	GThread *feeder;
	atomic_bool is_over;
};

static void *feed(void *context)
{
	struct live_table *live = context;

	for (ssize_t sent;
	     !live->is_over && (sent = sendfile(live->pipe, live->file, NULL, PIECE_BYTES)) >= 0;)
		if (!sent)
			g_usleep(LOOK_INTERVAL_US);
	return NULL;
}

struct live_table *live_table_start(const char *path)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return NULL;

	struct live_table *live = g_new(struct live_table, 1);
	const struct report_command command = {(char *[]){"hot", "--live", TRACE_OPERAND, NULL},
					       .trace = ends[0], nothing, .is_in_background = true};

	*live = (struct live_table){open(path, O_RDONLY | O_CLOEXEC), .pipe = ends[1]};
	if (live->file >= 0 && report_command_start(&command, &live->viewer, NULL))
		live->feeder = g_thread_try_new("feeder", feed, live, NULL);
	close(ends[0]);
	if (!live->feeder)
		g_clear_pointer(&live, live_table_stop);
	return live;
}

void live_table_stop(struct live_table *live)
{
	live->is_over = true;
	if (live->viewer > 0) {
		kill(live->viewer, SIGTERM);
		kill(live->viewer, SIGCONT);
		TEMP_FAILURE_RETRY(waitpid(live->viewer, NULL, 0));
	}
	if (live->feeder)
		g_thread_join(live->feeder);
	close_fd(&live->file);
	close_fd(&live->pipe);
	g_free(live);
}
