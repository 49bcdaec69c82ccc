/* Uses all that a limit allows, or asks for our addresses. Each scenario fills `marks` afterwards.
 */
#include "target.h"

#include <sys/resource.h>

#define MIB (1UL << 20)

volatile uint64_t marks[8];

static size_t status_bytes(const char *label)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	size_t kilobytes = 0;

	while (fgets(line, sizeof(line), status))
		if (strncmp(line, label, strlen(label)) == 0)
			kilobytes = strtoul(line + strlen(label), NULL, 10);
	fclose(status);
	return kilobytes << 10;
}

static size_t size_before_attach;

static void leave_room(size_t bytes)
{
	struct rlimit limit = {size_before_attach + bytes, size_before_attach + bytes};

	CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void *map(size_t bytes)
{
	return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void most_by_mmap(void)
{
	leave_room(200 * MIB);
	CHECK(map(190 * MIB) != MAP_FAILED);
	CHECK(map(11 * MIB) == MAP_FAILED && errno == ENOMEM);
}

static void most_by_brk(void)
{
	leave_room(200 * MIB);
	CHECK(brk((char *)sbrk(0) + 190 * MIB) == 0);
}

static void most_by_mremap(void)
{
	leave_room(200 * MIB);
	CHECK(mremap(map(MIB), MIB, 190 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void all_by_mmap(void)
{
	leave_room(200 * MIB);
	CHECK(map(200 * MIB) != MAP_FAILED);
}

static void all_by_stack(void)
{
	leave_room(3 * MIB);
	*(volatile char *)__builtin_alloca(2 * MIB) = 1;
}

static pthread_barrier_t all_started;

static void *meet(void *unused)
{
	pthread_barrier_wait(&all_started);
	return unused;
}

static void many_threads(void)
{
	pthread_t threads[20];

	CHECK(pthread_barrier_init(&all_started, NULL, COUNT(threads)) == 0);
	for (size_t i = 0; i < COUNT(threads); i++)
		threads[i] = start_thread(meet, NULL);
	for (size_t i = 0; i < COUNT(threads); i++)
		join_thread(threads[i]);
}

static void lock_all(void)
{
	require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

static void stay_small(void)
{
	CHECK(status_bytes("VmLck:") <= size_before_attach);
	CHECK(status_bytes("RssShmem:") < 8 * MIB);
}

static void lock_late(void)
{
	lock_all();
	stay_small();
}

static void failed_calls(void)
{
	char *ours = (char *)0x550000000000;

	CHECK(munmap(ours + 1, PAGE) < 0 && errno == EINVAL);
	CHECK(munmap(ours, -PAGE) < 0 && errno == EINVAL);
	CHECK(mprotect(ours, PAGE, PROT_READ) < 0 && errno == ENOMEM);
	CHECK(madvise(ours, PAGE, MADV_DONTNEED) < 0 && errno == ENOMEM);
}

static void our_addresses(void)
{
	char *ours = (char *)0x550000000000;

	CHECK(munmap(ours, 1024 * MIB) == 0);
	CHECK(mmap(ours, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
		   0) == ours);
	CHECK(*(volatile char *)ours == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"most-by-mmap", most_by_mmap},	    {"most-by-brk", most_by_brk},
		{"most-by-mremap", most_by_mremap}, {"all-by-mmap", all_by_mmap},
		{"all-by-stack", all_by_stack},	    {"many-threads", many_threads},
		{"locked-early", stay_small},	    {"locked-late", lock_late},
		{"failed-calls", failed_calls},	    {"our-addresses", our_addresses},
	};

	CHECK(argc == 2);
	if (strcmp(argv[1], "locked-early") == 0)
		lock_all();
	/* The first of these make the heap that they need. */
	SAY("size %zu", status_bytes("VmSize:"));
	size_before_attach = status_bytes("VmSize:");
	checkpoint("ready");
	find_scenario(scenarios, COUNT(scenarios), argv[1])->run();
	fill(marks, COUNT(marks));
	checkpoint("worked");
	return 0;
}
