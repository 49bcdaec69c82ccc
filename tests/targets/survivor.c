/*
 * Checks itself without end, while tracers come, go and are killed. Answers each line, once every
 * thread has made progress, with "alive" and the number of EINTRs since the last line. With
 * `native-pcs`, handlers must never see a foreign pc.
 */
#include "canaries.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <ucontext.h>

enum {
	CANARIES,
	SORTS,
	SLEEPS,
	POLLS,
	THREADS,
	SIGNALS,
	KINDS
};

/* Shared with the process that sends the signals, which no tracer ever holds up. */
static struct {
	atomic_long progress[KINDS], sent;
	atomic_int canary_tid;
	atomic_bool ending;
} * shared;
static bool native_pcs;
static atomic_int interruptions, long_poller;
extern const char __executable_start[], etext[];

static void on_numbered_signal(int number, siginfo_t *info, void *context)
{
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	CHECK(number == SIGRTMIN && info->si_code == SI_QUEUE);
	CHECK(info->si_value.sival_int == shared->progress[SIGNALS]);
	CHECK(!native_pcs || (pc >= __executable_start && pc < etext));
	shared->progress[SIGNALS]++;
}

static void send_numbered_signals(pid_t pid)
{
	CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	for (long laps = -1, allowed = 0; !shared->ending; usleep(1000)) {
		siginfo_t info = {.si_signo = SIGRTMIN, .si_code = SI_QUEUE};

		/* A stepped handler outlasts the pause, and would leave no time for the rest. */
		if (laps != shared->progress[CANARIES]) {
			laps = shared->progress[CANARIES];
			allowed = shared->sent + 8;
		}
		if (!shared->canary_tid ||
		    shared->sent >= MIN(allowed, shared->progress[SIGNALS] + 4))
			continue;
		info.si_value.sival_int = shared->sent++;
		CHECK(syscall(SYS_rt_tgsigqueueinfo, pid, shared->canary_tid, SIGRTMIN, &info) ==
		      0);
	}
	_exit(0);
}

static void carry(void)
{
	static uint64_t random;

	shared->canary_tid = gettid();
	check_canaries(&random);
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void sort(void)
{
	int values[32];

	for (size_t i = 0; i < COUNT(values); i++)
		values[i] = (i * 13 + shared->progress[SORTS]) % COUNT(values);
	qsort(values, COUNT(values), sizeof(*values), compare);
	for (size_t i = 0; i < COUNT(values); i++)
		CHECK(values[i] == (int)i);
	if (shared->progress[SORTS] % 64 == 63)
		CHECK(usleep(500) == 0);
}

static void sleep_briefly(void)
{
	int64_t start = now_ns();

	CHECK(usleep(3000) == 0);
	CHECK(now_ns() - start >= 3000000);
}

static void poll_for(int milliseconds)
{
	int epoll = epoll_create1(0);
	int64_t start = now_ns();
	int result = epoll_wait(epoll, &(struct epoll_event){0}, 1, milliseconds);

	if (result < 0 && errno == EINTR)
		interruptions++;
	else
		CHECK(result == 0 && now_ns() - start >= milliseconds * 1000000L);
	CHECK(close(epoll) == 0);
}

static void poll_briefly(void)
{
	poll_for(3);
}

static void *sleep_and_exit(void *unused)
{
	sleep_briefly();
	return unused;
}

static void run_thread(void)
{
	join_thread(start_thread(sleep_and_exit, NULL));
}

static void (*const chores[])(void) = {carry, sort, sleep_briefly, poll_briefly, run_thread};

static void *repeat_chore(void *kind)
{
	for (;; shared->progress[(size_t)kind]++)
		chores[(size_t)kind]();
	return NULL;
}

static void *wait_for_ever(void *unused)
{
	for (long_poller = gettid();;)
		poll_for(INT32_MAX);
	return unused;
}

/* Once the thread sleeps, it has counted any EINTR from before. */
static void await_long_poll(void)
{
	char path[64], text[8] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", long_poller);
	for (;; CHECK(usleep(1000) == 0)) {
		int file = open(path, O_RDONLY);

		CHECK(read(file, text, sizeof(text) - 1) > 0 && close(file) == 0);
		if (atoi(text) == SYS_epoll_wait)
			return;
	}
}

static void await_progress(void)
{
	long before[KINDS];

	for (size_t kind = 0; kind < KINDS; kind++)
		before[kind] = shared->progress[kind];
	for (size_t kind = 0; kind < KINDS; kind++)
		while (shared->progress[kind] == before[kind])
			CHECK(usleep(1000) == 0);
	await_long_poll();
}

int main(int argc, char **argv)
{
	native_pcs = argc > 1 && strcmp(argv[1], "native-pcs") == 0;
	shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shared != MAP_FAILED);
	choose_vector_canaries();
	handle(SIGRTMIN, on_numbered_signal, 0);

	pid_t sender = fork();

	if (sender == 0)
		send_numbered_signals(getppid());
	for (size_t kind = 0; kind < COUNT(chores); kind++)
		start_thread(repeat_chore, (void *)kind);
	for (start_thread(wait_for_ever, NULL); !long_poller;)
		CHECK(usleep(1000) == 0);
	do {
		await_progress();
		SAY("alive %d", atomic_exchange(&interruptions, 0));
	} while (await_line());
	shared->ending = true;
	await_success(sender);
	while (shared->progress[SIGNALS] < shared->sent)
		CHECK(usleep(1000) == 0);
	SAY("ok");
	return 0;
}
