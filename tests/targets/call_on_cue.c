/*
 * call_on_cue FD: for each line on stdin, sets the first byte of that file, spins until its second
 * is set, and then waits in a call that any wake-up would fail.
 */
#include "target.h"

#include <sys/epoll.h>

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	volatile char *shared =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(argv[1]), 0);
	int poller = epoll_create1(0);
	struct epoll_event event;

	CHECK(shared != MAP_FAILED);
	while (await_line()) {
		shared[0] = 1;
		while (!shared[1])
			__builtin_ia32_pause();
		CHECK(epoll_wait(poller, &event, 1, 1) == 0);
		shared[0] = shared[1] = 0;
		SAY("done");
	}
	return 0;
}
