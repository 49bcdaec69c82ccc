/* The main thread blocks in a call while a sibling brings about something that must end it. */
#include "target.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>

#define ALARMS 40

static char buffer[32 << 20];
static int ours, theirs;
static pthread_barrier_t started;
static volatile pid_t handled_by;
static volatile int handled_code;
uint64_t marks[64];

static void note(int number, siginfo_t *signal, void *context)
{
	(void)number, (void)context;
	handled_by = (pid_t)syscall(SYS_gettid);
	handled_code = signal->si_code;
}

static const char *read_of_main(const char *name)
{
	static char text[8192];
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/%s", getpid(), name);

	int file = open(path, O_RDONLY);
	ssize_t size = read(file, text, sizeof(text) - 1);

	CHECK(size > 0 && close(file) == 0);
	text[size] = 0;
	return text;
}

/* "running" reads as 0. A thread that waits for a translation sleeps too, in a futex. */
static bool is_own_call(long number)
{
	return number > 0 && number != SYS_futex;
}

static void await_main_blocked(void)
{
	while (!strstr(read_of_main("status"), "SigPnd:\t0000000000000000") ||
	       !strstr(read_of_main("status"), "State:\tS") ||
	       !is_own_call(strtol(read_of_main("syscall"), NULL, 10)) ||
	       !strstr(read_of_main("status"), "State:\tS"))
		usleep(1000);
}

static void connect_by_tcp(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct sockaddr *name = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	ours = socket(AF_INET, SOCK_STREAM, 0);
	require(bind(listener, name, size) == 0);
	CHECK(listen(listener, 1) == 0 && getsockname(listener, name, &size) == 0);
	require(connect(ours, name, size) == 0);
	theirs = accept(listener, NULL, NULL);
}

static void connect_locally(void)
{
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	ours = ends[0];
	theirs = ends[1];
}

static void *pester_and_reset(void *unused)
{
	for (int i = 0; i < 3; i++) {
		await_main_blocked();
		CHECK(syscall(SYS_tgkill, getpid(), getpid(), SIGWINCH) == 0);
	}
	await_main_blocked();
	CHECK(setsockopt(theirs, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			 sizeof(struct linger)) == 0);
	close(theirs);
	return unused;
}

/* The first call returns its count, and the second the error. A third would raise SIGPIPE. */
static void reset_during_write(void)
{
	connect_by_tcp();

	pthread_t peer = start_thread(pester_and_reset, NULL);

	CHECK(write(ours, buffer, sizeof(buffer)) > 0);
	CHECK(write(ours, buffer, sizeof(buffer)) == -1 && errno == ECONNRESET);
	join_thread(peer);
}

static void reset_during_receive(void)
{
	connect_by_tcp();
	CHECK(write(theirs, "abc", 3) == 3);

	pthread_t peer = start_thread(pester_and_reset, NULL);

	CHECK(recv(ours, buffer, 100, MSG_WAITALL) == 3);
	CHECK(recv(ours, buffer, 100, MSG_WAITALL) == -1 && errno == ECONNRESET);
	join_thread(peer);
}

/* The sibling handles a signal that could have been for anyone, and then stops reading. */
static void *take_signal_and_shut(void *unused)
{
	await_main_blocked();
	mask_signal(SIG_UNBLOCK, SIGUSR1);
	CHECK(kill(getpid(), SIGUSR1) == 0 && handled_by);
	CHECK(shutdown(theirs, SHUT_RD) == 0);
	/* The writer is woken by room, and not by the shutdown. */
	while (read(theirs, buffer, 1 << 20) > 0)
		continue;
	return unused;
}

/* A write that has moved something raises no SIGPIPE. */
static void shutdown_during(bool gathers)
{
	struct iovec whole = {buffer, sizeof(buffer)};

	connect_locally();
	handle(SIGUSR1, note, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);

	pthread_t peer = start_thread(take_signal_and_shut, NULL);

	CHECK((gathers ? writev(ours, &whole, 1) : write(ours, buffer, sizeof(buffer))) > 0);
	join_thread(peer);
}

static void shutdown_during_write(void)
{
	shutdown_during(false);
}

static void shutdown_during_writev(void)
{
	shutdown_during(true);
}

static void *call_for_ever(void *unused)
{
	pthread_barrier_wait(&started);
	while (getppid())
		continue;
	return unused;
}

static void *send_alarms(void *unused)
{
	while (read(theirs, &(char){0}, 1) == 1) {
		await_main_blocked();
		CHECK(kill(getpid(), SIGALRM) == 0);
	}
	return unused;
}

static void signal_among_busy_threads(void)
{
	connect_locally();
	handle(SIGALRM, note, 0);
	start_thread(send_alarms, NULL);
	CHECK(pthread_barrier_init(&started, NULL, 4) == 0);
	for (int i = 0; i < 3; i++)
		start_thread(call_for_ever, NULL);
	/* A thread that is starting sets its mask, and so takes any signal even natively. */
	pthread_barrier_wait(&started);
	for (int i = 0; i < ALARMS; i++) {
		handled_by = 0;
		CHECK(write(ours, "", 1) == 1);
		CHECK(poll(NULL, 0, -1) == -1 && errno == EINTR);
		CHECK(handled_by == getpid() && handled_code == SI_USER);
	}
}

/* Job control ends epoll_wait with EINTR, though no handler runs. */
static void wait_until_stopped(void)
{
	int set = epoll_create1(0);

	while (SAY("ready") && await_line()) {
		CHECK(epoll_wait(set, &(struct epoll_event){0}, 1, 1000000) == -1 &&
		      errno == EINTR);
	}
}

/* An attach finds it in a call that must not be woken, and the first thing it does next is fork. */
static void fork_after_waiting(void)
{
	int set = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLIN};

	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	SAY("ready");
	CHECK(epoll_wait(set, &event, 1, 1000000) == 1);

	long child = syscall(SYS_fork);

	if (child == 0)
		_exit(0);
	fill(marks, COUNT(marks));
	await_success((pid_t)child);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"reset-during-write", reset_during_write},
		{"reset-during-receive", reset_during_receive},
		{"shutdown-during-write", shutdown_during_write},
		{"shutdown-during-writev", shutdown_during_writev},
		{"signal-among-busy-threads", signal_among_busy_threads},
		{"wait-until-stopped", wait_until_stopped},
		{"fork-after-waiting", fork_after_waiting},
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
