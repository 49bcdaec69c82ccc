/* Counts without end or syscall, in two threads, in the file argv[1] for a test to watch. */
#include "target.h"

#include <fcntl.h>

static void *count(void *counter)
{
	for (;;)
		++*(volatile uint64_t *)counter;
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	int file = open(argv[1], O_RDWR);
	uint64_t *counters = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	CHECK(counters != MAP_FAILED);
	start_thread(count, counters + 16);
	SAY("ready");
	count(counters);
	return 0;
}
