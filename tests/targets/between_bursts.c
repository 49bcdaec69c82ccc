/* Does, while it runs natively between bursts, what a tracer must notice before the next. */
#include "unstopped.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#define BURSTS 30
#define ELEMENTS (1 << 16)
/* A tracer stops a thread at calls that are so far apart. */
#define RARE_CALLS_NS 1500000

volatile uint64_t ring[ELEMENTS];
static void (*work)(void);

/* Its own system calls stop only in a burst. */
static bool is_in_burst(void)
{
	long before = voluntary_switches();

	return voluntary_switches() - before >= 2;
}

static void work_until(bool in_burst)
{
	do
		for (int64_t end = now_ns() + RARE_CALLS_NS; work(), now_ns() < end;)
			continue;
	while (is_in_burst() != in_burst);
}

static void after_each_burst(void (*act)(uint32_t round))
{
	for (uint32_t round = 1; round <= BURSTS; round++) {
		work_until(true);
		work_until(false);
		act(round);
	}
	work_until(true);
}

static void go_round(void)
{
	fill(ring, ELEMENTS);
}

static void nothing(uint32_t round)
{
	(void)round;
}

static void steady(void)
{
	SAY("ring %p %zu", (void *)ring, sizeof(ring));
	after_each_burst(nothing);
}

/* mov $version, %eax; ret */
static uint8_t *code;
static uint32_t version;
extern uint8_t own_function[];
__asm__(".text; own_function: mov $0, %eax; ret");

static void call_code(void)
{
	CHECK(((uint32_t(*)(void))code)() == version);
}

static void regenerate(uint32_t round)
{
	CHECK(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0);
	memcpy(code, own_function, 6);
	memcpy(code + 1, &round, sizeof(round));
	CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
	version = round;
}

static void generated(void)
{
	code = map_pages(1, PROT_NONE);
	regenerate(0);
	work = call_code;
	after_each_burst(regenerate);
}

/* Its mappings stay as they are. */
static void patch(uint32_t round)
{
	int memory = open("/proc/self/mem", O_WRONLY);

	CHECK(pwrite(memory, &round, sizeof(round), (off_t)(code + 1)) == sizeof(round));
	close(memory);
	version = round;
}

static void patched(void)
{
	code = own_function;
	work = call_code;
	after_each_burst(patch);
}

static uint64_t *pages[BURSTS + 1];

static void check_pages(void)
{
	for (size_t i = 0; i < COUNT(pages); i++)
		CHECK(!pages[i] || *pages[i] == i);
}

static void map_over_tracer(uint32_t round)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	uintptr_t start = 0;
	char line[256];

	while (maps && fgets(line, sizeof(line), maps))
		start = strstr(line, "tracerd-cache") && strstr(line, "r-xs")
				? strtoul(line, NULL, 16)
				: start;
	CHECK(maps && fclose(maps) == 0);
	if (!start)
		return;
	pages[round] = mmap((void *)start, PAGE, PROT_READ | PROT_WRITE,
			    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*pages[round] = round;
}

static void mapped_over(void)
{
	work = check_pages;
	after_each_burst(map_over_tracer);
	checkpoint("mapped");
	check_pages();
	CHECK(pages[1] || pages[2] || pages[3]);
}

static void use_all_room(uint32_t round)
{
	size_t size = 61 << 20;
	void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(room != MAP_FAILED && munmap(room, size) == 0);
	nothing(round);
}

/* Under a ulimit -v of 64M. */
static void limited(void)
{
	after_each_burst(use_all_room);
}

static void filtered(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	work_until(true);
	work_until(false);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){COUNT(rules), rules}) == 0);
	CHECK(fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0);
	while (read(STDIN_FILENO, &(char){0}, 1) < 0)
		go_round();
}

static void *time_out_for_ever(void *epoll)
{
	for (;;) {
		int64_t start = now_ns();

		CHECK(epoll_wait(*(int *)epoll, &(struct epoll_event){0}, 1, 1) == 0);
		CHECK(now_ns() - start >= 1000000);
	}
	return NULL;
}

/* A burst may stop a thread just as one wait has ended and the next begins. */
static void timeouts(void)
{
	static int epoll;

	epoll = epoll_create1(0);
	for (int i = 0; i < 16; i++)
		start_thread(time_out_for_ever, &epoll);
	for (int64_t end = now_ns() + 2000000000; now_ns() < end;)
		usleep(100000);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"steady", steady},	      {"generated", generated}, {"patched", patched},
		{"mapped-over", mapped_over}, {"limited", limited},	{"filtered", filtered},
		{"timeouts", timeouts},
	};

	CHECK(argc == 2);
	work = go_round;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
