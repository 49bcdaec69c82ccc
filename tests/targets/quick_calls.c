/* Makes system calls in such numbers that a tracer stops it at none, and checks their results. */
#include "canaries.h"
#include "unstopped.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <ucontext.h>

#define SIGNALS 300
#define ROUNDS 20
#define COMPAT_GETTID 224

uint64_t marks[ROUNDS];
static int file, zero, pipe_ends[2], sockets[2], epoll;
static char buffer[3 * PAGE];
static bool shuns_vectors;

static void open_all(void)
{
	file = memfd_create("file", 0);
	zero = open("/dev/zero", O_RDONLY);
	epoll = epoll_create1(0);
	CHECK(pipe(pipe_ends) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, sockets[1], &(struct epoll_event){EPOLLIN, {0}}) ==
	      0);
}

static void use_a_path(void)
{
	struct stat status;
	int root = open("/", O_RDONLY);

	CHECK(fstat(root, &status) == 0 && S_ISDIR(status.st_mode));
	CHECK(fcntl(root, F_GETFD) == 0 && close(root) == 0);
	CHECK(access("/no such file", F_OK) == -1 && errno == ENOENT);
}

static void use_a_file(void)
{
	struct iovec whole = {buffer, sizeof(buffer)};

	CHECK((shuns_vectors ? pwrite(file, buffer, sizeof(buffer), 0)
			     : pwritev(file, &whole, 1, 0)) == sizeof(buffer));
	CHECK(lseek(file, 1, SEEK_SET) == 1);
	CHECK(read(file, buffer, sizeof(buffer)) == sizeof(buffer) - 1);
	CHECK(read(zero, buffer, 1) == 1);
}

static void use_a_pipe(void)
{
	struct pollfd end = {pipe_ends[0], POLLIN, 0};

	CHECK(TEMP_FAILURE_RETRY(poll(&end, 1, 0)) == 0);
	CHECK(write(pipe_ends[1], "ab", 2) == 2);
	CHECK(poll(&end, 1, -1) == 1 && end.revents == POLLIN);
	CHECK(read(pipe_ends[0], buffer, sizeof(buffer)) == 2);
}

static void use_a_socket(void)
{
	CHECK(send(sockets[0], buffer, sizeof(buffer), 0) == sizeof(buffer));
	CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1) == 1);
	CHECK((shuns_vectors
		       ? read(sockets[1], buffer, sizeof(buffer))
		       : recv(sockets[1], buffer, sizeof(buffer), MSG_DONTWAIT)) == sizeof(buffer));
	CHECK(read(sockets[1], buffer, 1) == -1 && errno == EAGAIN);
	CHECK(syscall(SYS_futex, buffer, FUTEX_WAKE_PRIVATE, 1) == 0);
}

static void (*const uses[])(void) = {use_a_path, use_a_file, use_a_pipe, use_a_socket};

static void unstopped(void)
{
	for (size_t i = 0; i < COUNT(uses); i++)
		repeat_until_unstopped(uses[i]);
}

/* A tracer that checks buffers must stop a call to see those that lie behind pointers. */
static void unstopped_flat(void)
{
	shuns_vectors = true;
	unstopped();
}

/* The same calls in every run. */
static void repeat_all(int rounds)
{
	for (int round = 0; round < rounds; round++)
		for (size_t i = 0; i < COUNT(uses); i++)
			uses[i]();
}

static void few(void)
{
	repeat_all(60);
}

static void many(void)
{
	repeat_all(2000);
}

/* A trial that finds something: the tracer changes an argument for it, and makes no other call. */
static void check_registers(uint64_t *random)
{
	struct pollfd end = {pipe_ends[1], POLLOUT, 0};
	uint64_t junk = next_random(random), result = SYS_poll, count = 1, timeout = junk | 1;
	uint64_t flags = (next_random(random) & ARITHMETIC_AND_DIRECTION_FLAGS) | 0x202;
	uint64_t flags_after = flags, rcx, next_pc;
	struct pollfd *first = &end;
	register uint64_t r10 __asm__("r10") = junk + 10;
	register uint64_t r8 __asm__("r8") = junk + 8;
	register uint64_t r9 __asm__("r9") = junk + 9;
	register uint64_t r11 __asm__("r11");

	__asm__ volatile("lea -128(%%rsp), %%rsp; push %%rbx; popf; syscall; 1: pushf; pop %%rbx\n"
			 "cld; lea 128(%%rsp), %%rsp; lea 1b(%%rip), %[next_pc]"
			 : "+a"(result), "+b"(flags_after), "=&c"(rcx), "+D"(first), "+S"(count),
			   "+d"(timeout), "+r"(r10), "+r"(r8), "+r"(r9),
			   "=&r"(r11), [next_pc] "=&r"(next_pc)
			 :
			 : "memory", "cc");
	CHECK(r10 == junk + 10 && r8 == junk + 8 && r9 == junk + 9 && r11 == flags);
	CHECK(result == 1 && first == &end && count == 1 && timeout == (junk | 1));
	CHECK(flags_after == flags && rcx == next_pc);
}

static atomic_int signals;

static void on_signal(int number, siginfo_t *info, void *context)
{
	extern const char __executable_start[], etext[];
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	CHECK(number && info && pc >= __executable_start && pc < etext);
	signals++;
}

/* Every signal finds the thread at some new point of its calls. Each call must happen once. */
static void signalled(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
	uint64_t random = 1;
	long writes = 0;
	int timer;

	handle(SIGALRM, on_signal, 0);
	CHECK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0);
	while (signals < SIGNALS) {
		struct itimerspec soon = {.it_value.tv_nsec =
						  300000 + next_random(&random) % 100000};
		int before = signals;

		hurry();
		CHECK(syscall(SYS_timer_settime, timer, 0, &soon, NULL) == 0);
		for (; signals == before; writes++) {
			CHECK(write(file, "x", 1) == 1);
			use_a_pipe();
			check_registers(&random);
		}
	}
	CHECK(lseek(file, 0, SEEK_CUR) == writes);
	SAY("wrote %d %ld", file, writes);
}

/* Nothing tells beforehand that this call will wait. */
static void fifo(void)
{
	CHECK(mkfifo("fifo", 0600) == 0);
	checkpoint("ready");
	hurry();
	CHECK(read(open("fifo", O_RDONLY), buffer, 2) == 1);
}

static void endless(void)
{
	uint64_t random = 1;

	while (await_line()) {
		hurry();
		SAY("hurrying");
		while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
			repeat_all(1);
			check_registers(&random);
		}
	}
}

static atomic_int laps;

static void *read_zeros(void *unused)
{
	for (hurry(); laps >= 0; laps++)
		CHECK(read(zero, buffer, 1) == 1);
	return unused;
}

/* The program itself makes none of the calls that its filter punishes. */
static void filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_statx, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_poll, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = {COUNT(code), code};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);

	pthread_t reader = start_thread(read_zeros, NULL);

	while (laps < 100)
		usleep(100);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) ==
	      0);
	for (int before = laps; laps < before + 1000;)
		usleep(100);
	laps = INT32_MIN;
	join_thread(reader);
}

static void lacks_compat(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	require(false);
}

static void compat(void)
{
	handle(SIGSEGV, lacks_compat, 0);
	for (int round = 0; round < ROUNDS; round++) {
		long result = COMPAT_GETTID;

		hurry();
		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
		((volatile uint64_t *)marks)[round] = result;
	}
}

__asm__(".text; patched: mov $0, %eax; ret");
int patched(void);

static void own_code(void)
{
	int memory = open("/proc/self/mem", O_RDWR | O_NONBLOCK);
	off_t constant = (off_t)patched + 1;

	for (int round = 1; round <= ROUNDS; round++) {
		hurry();
		if (round % 2)
			CHECK(pwrite(memory, &round, sizeof(round), constant) == sizeof(round));
		else
			CHECK(lseek(memory, constant, SEEK_SET) == constant &&
			      write(memory, &round, sizeof(round)) == sizeof(round));
		CHECK(patched() == round);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"unstopped", unstopped},
		{"unstopped-flat", unstopped_flat},
		{"few", few},
		{"many", many},
		{"signalled", signalled},
		{"fifo", fifo},
		{"endless", endless},
		{"filter", filter},
		{"compat", compat},
		{"own-code", own_code},
	};

	CHECK(argc == 2);
	open_all();
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
