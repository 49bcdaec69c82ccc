/* Streams through a pipe and a socket, and timed waits that the kernel does not restart. */
#include "workers.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

static void write_block(struct worker *worker)
{
	for (size_t done = 0; done < BLOCK;)
		done += moved("write",
			      write(worker->descriptor, block_of(worker) + done, BLOCK - done),
			      BLOCK - done);
}

static void read_slowly(struct worker *worker)
{
	static char buffer[BLOCK];

	for (size_t done = 0; done < BLOCK;) {
		ssize_t size = read(worker->descriptor, buffer + done, BLOCK - done);

		done += moved("read", size, size > 0 ? size : 1);
		if (usleep(500) != 0)
			note_oddity("usleep", -1);
	}
	MUST(memcmp(buffer, block_of(worker), BLOCK) == 0);
}

/* The pause in the middle leaves the reader with half of its transfer done. */
static void send_halves(struct worker *worker)
{
	for (size_t done = 0, end = BLOCK / 2; end <= BLOCK; end += BLOCK / 2) {
		while (done < end) {
			char *start = block_of(worker) + done;
			struct iovec parts[] = {{start, 1}, {start + 1, end - done - 1}};

			done += moved("writev", writev(worker->descriptor, parts, 2), end - done);
		}
		usleep(WAIT_MS * 500);
	}
}

static void receive_block(struct worker *worker)
{
	static char buffer[BLOCK];

	for (size_t done = 0; done < BLOCK;)
		done += moved("recv",
			      recv(worker->descriptor, buffer + done, BLOCK - done, MSG_WAITALL),
			      BLOCK - done);
	MUST(memcmp(buffer, block_of(worker), BLOCK) == 0);
}

static void time_out(struct worker *worker)
{
	const struct timespec limit = {0, WAIT_MS * 1000000L};
	long start = microseconds(), result;
	sigset_t none;

	sigemptyset(&none);
	if (worker->laps % 4 == 0)
		result = epoll_wait(worker->descriptor, &(struct epoll_event){0}, 1, WAIT_MS);
	else if (worker->laps % 4 == 1)
		result = poll(NULL, 0, WAIT_MS);
	else if (worker->laps % 4 == 2)
		result = nanosleep(&limit, NULL);
	else
		result = sigtimedwait(&none, NULL, &limit) < 0 && errno == EAGAIN ? 0 : -1;
	if (result < 0 && errno == EINTR)
		note_oddity("a timed wait", result);
	else
		MUST(result == 0 && microseconds() - start >= WAIT_MS * 1000L);
}

int main(void)
{
	int piped[2], paired[2];

	MUST(pipe(piped) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, paired) == 0);
	MUST(setsockopt(paired[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){3600, 0},
			sizeof(struct timeval)) == 0);

	struct worker workers[] = {
		{write_block, piped[1], 0},	 {read_slowly, piped[0], 0},
		{send_halves, paired[1], 0},	 {receive_block, paired[0], 0},
		{time_out, epoll_create1(0), 0}, {time_out, epoll_create1(0), 2},
	};

	run_workers(workers, sizeof(workers) / sizeof(*workers));
}
