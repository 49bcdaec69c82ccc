/*
 * One thread in each kind of blocking call. With `timed` they time out again and again; with
 * `untimed` they wait until they are woken. No call may fail with EINTR or return early.
 * Commands: `ignored` sends every thread signals that it ignores; `pester` keeps doing so until
 * each has timed out; closing stdin ends the calls.
 */
#include "target.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#define TIMEOUT_MS 60

static bool timed;
static atomic_bool ending;
static int pipe_ends[2], quiet[2], full[2], listener, epoll, semaphores, queue;
static struct sockaddr_un listener_address = {.sun_family = AF_UNIX};
static socklen_t listener_size = sizeof(listener_address);
static aio_context_t aio;
static int futex_word;

#define MILLISECONDS (timed ? TIMEOUT_MS : -1)
#define TIMESPEC (timed ? &(struct timespec){.tv_nsec = TIMEOUT_MS * 1000000L} : NULL)
#define TIMEVAL (timed ? &(struct timeval){.tv_usec = TIMEOUT_MS * 1000L} : NULL)
#define READABLE (&(struct pollfd){.fd = pipe_ends[0], .events = POLLIN})
#define EVENT (&(struct epoll_event){0})
#define BYTE (&(char){0})
#define ONE_BYTE (&(struct iovec){BYTE, 1})
#define MESSAGE                                      \
	{                                            \
		.msg_iov = ONE_BYTE, .msg_iovlen = 1 \
	}

static long wait_select(void)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(pipe_ends[0], &set);
	return syscall(SYS_select, pipe_ends[0] + 1, &set, NULL, NULL, TIMEVAL);
}

static long wait_signal(void)
{
	uint64_t set = 1UL << (SIGUSR1 - 1);

	return syscall(SYS_rt_sigtimedwait, &set, NULL, TIMESPEC, sizeof(set));
}

/* Name, errno at a timeout, whether it can time out, whether it can be woken, the call. */
#define CALLS(X)                                                                                  \
	X(read_pipe, 0, false, true, read(pipe_ends[0], BYTE, 1))                                 \
	X(poll, 0, true, true, poll(READABLE, 1, MILLISECONDS))                                   \
	X(ppoll, 0, true, true, ppoll(READABLE, 1, TIMESPEC, NULL))                               \
	X(select, 0, true, true, wait_select())                                                   \
	X(epoll_wait, 0, true, true, epoll_wait(epoll, EVENT, 1, MILLISECONDS))                   \
	X(epoll_pwait, 0, true, true, epoll_pwait(epoll, EVENT, 1, MILLISECONDS, &blocked))       \
	X(epoll_pwait2, 0, true, true, epoll_pwait2(epoll, EVENT, 1, TIMESPEC, NULL))             \
	X(sigtimedwait, EAGAIN, true, true, wait_signal())                                        \
	X(semop, 0, false, true, syscall(SYS_semop, semaphores, &(struct sembuf){0, -1, 0}, 1))   \
	X(semtimedop, EAGAIN, true, true,                                                         \
	  semtimedop(semaphores, &(struct sembuf){0, -1, 0}, 1, TIMESPEC))                        \
	X(msgrcv, 0, false, true, msgrcv(queue, &(long){0}, 0, 0, 0))                             \
	X(futex, ETIMEDOUT, true, true, syscall(SYS_futex, &futex_word, FUTEX_WAIT, 0, TIMESPEC)) \
	X(nanosleep, 0, true, false, syscall(SYS_nanosleep, TIMESPEC, NULL))                      \
	X(clock_nanosleep, 0, true, false, nanosleep(TIMESPEC, NULL))                             \
	X(read_socket, EAGAIN, true, true, read(quiet[0], BYTE, 1))                               \
	X(readv_socket, EAGAIN, true, true, readv(quiet[0], ONE_BYTE, 1))                         \
	X(recv, EAGAIN, true, true, recv(quiet[0], BYTE, 1, 0))                                   \
	X(recvmsg, EAGAIN, true, true, recvmsg(quiet[0], &(struct msghdr)MESSAGE, 0))             \
	X(recvmmsg, EAGAIN, true, true,                                                           \
	  recvmmsg(quiet[0], &(struct mmsghdr){.msg_hdr = MESSAGE}, 1, 0, NULL))                  \
	X(send, EAGAIN, true, false, send(full[0], BYTE, 1, 0))                                   \
	X(write_socket, EAGAIN, true, false, write(full[0], BYTE, 1))                             \
	X(accept, EAGAIN, true, true, accept(listener, NULL, NULL))                               \
	X(io_getevents, 0, aio != 0, false,                                                       \
	  syscall(SYS_io_getevents, aio, 1, 1, &(struct io_event){0}, TIMESPEC))

static sigset_t blocked;

#define DEFINE(name, error, times_out, wakes, expression) \
	static long call_##name(void)                     \
	{                                                 \
		return expression;                        \
	}
CALLS(DEFINE)

struct call {
	const char *name;
	int timeout_errno;
	bool used;
	long (*run)(void);
	pthread_t thread;
	atomic_int returns;
};

/* Socket timeouts count from the last tick, which on a starved virtual machine can be long ago. */
static int64_t last_tick_ns(void)
{
	struct timespec time;

	CHECK(clock_gettime(CLOCK_MONOTONIC_COARSE, &time) == 0);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void *keep_calling(void *argument)
{
	struct call *call = argument;
	/* Socket timeouts count in ticks, and so may end up to one tick early. */
	const int64_t shortest = (TIMEOUT_MS - 10) * 1000000L;

	do {
		int64_t start = last_tick_ns();
		long result = call->run();
		int error = result < 0 ? errno : 0;
		int64_t waited = now_ns() - start;
		bool right =
			timed ? result <= 0 && error == call->timeout_errno && waited >= shortest
			      : result >= 0 && ending;

		if (!right)
			SAY("%s gave %ld, errno %d, after %ld ns", call->name, result, error,
			    waited);
		call->returns++;
	} while (timed && !ending);
	return NULL;
}

static void limit(int socket, int option)
{
	/* Even a distant timeout makes a socket call one that the kernel does not restart. */
	struct timeval time = {timed ? 0 : 3600, TIMEOUT_MS * 1000L};

	CHECK(setsockopt(socket, SOL_SOCKET, option, &time, sizeof(time)) == 0);
}

static void open_objects(void)
{
	static char filler[PAGE];

	CHECK(pipe(pipe_ends) == 0);
	epoll = epoll_create1(0);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, pipe_ends[0],
			&(struct epoll_event){.events = EPOLLIN}) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, full) == 0);
	while (send(full[0], filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(bind(listener, (void *)&listener_address, sizeof(sa_family_t)) == 0);
	CHECK(getsockname(listener, (void *)&listener_address, &listener_size) == 0);
	CHECK(listen(listener, 1) == 0);
	limit(quiet[0], SO_RCVTIMEO);
	limit(full[0], SO_SNDTIMEO);
	limit(listener, SO_RCVTIMEO);
	semaphores = semget(IPC_PRIVATE, 1, 0600);
	queue = msgget(IPC_PRIVATE, 0600);
	CHECK(semaphores >= 0 && queue >= 0);
	/* A kernel may lack asynchronous I/O, and then that call is left out. */
	syscall(SYS_io_setup, 1, &aio);
}

static void wake_all(void)
{
	static const char bytes[64];

	CHECK(write(pipe_ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
	CHECK(write(quiet[1], bytes, sizeof(bytes)) == sizeof(bytes));
	CHECK(kill(getpid(), SIGUSR1) == 0);
	CHECK(semop(semaphores, &(struct sembuf){0, 2, 0}, 1) == 0);
	CHECK(msgsnd(queue, &(long){1}, 0, 0) == 0);
	while (syscall(SYS_futex, &futex_word, FUTEX_WAKE, 1) == 0)
		usleep(1000);
	CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&listener_address, listener_size) ==
	      0);
}

static void send_ignored(const struct call *call)
{
	CHECK(pthread_kill(call->thread, SIGWINCH) == 0 &&
	      pthread_kill(call->thread, SIGUSR2) == 0);
}

static void obey(struct call *calls, size_t count)
{
	for (char line[32]; fgets(line, sizeof(line), stdin); SAY("done")) {
		for (struct call *call = calls; call < calls + count; call++) {
			int before = call->returns;

			if (!call->used)
				continue;
			send_ignored(call);
			for (; strcmp(line, "pester\n") == 0 && call->returns == before;
			     usleep(5000))
				send_ignored(call);
		}
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	timed = strcmp(argv[1], "timed") == 0;
	signal(SIGUSR2, SIG_IGN);
	mask_signal(SIG_BLOCK, SIGUSR1);
	sigaddset(&blocked, SIGUSR1);
	open_objects();

#define ENTRY(label, error, times_out, wakes, expression) \
	{.name = #label,                                  \
	 .timeout_errno = (error),                        \
	 .used = (bool[]){wakes, times_out}[timed],       \
	 .run = call_##label},
	struct call calls[] = {CALLS(ENTRY)};

	for (size_t i = 0; i < COUNT(calls); i++)
		if (calls[i].used)
			calls[i].thread = start_thread(keep_calling, &calls[i]);
	SAY("ready");
	obey(calls, COUNT(calls));
	ending = true;
	if (!timed)
		wake_all();
	for (size_t i = 0; i < COUNT(calls); i++)
		if (calls[i].used)
			join_thread(calls[i].thread);
	semctl(semaphores, 0, IPC_RMID);
	msgctl(queue, IPC_RMID, NULL);
	SAY("ok");
	return 0;
}
