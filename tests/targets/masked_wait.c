/* Waits for a line in ppoll, under another signal mask than its own. Then checks its own. */
#include "target.h"

#include <poll.h>

int main(void)
{
	sigset_t own, during, after;

	sigemptyset(&own);
	sigaddset(&own, SIGUSR1);
	sigemptyset(&during);
	sigaddset(&during, SIGUSR2);
	CHECK(sigprocmask(SIG_SETMASK, &own, NULL) == 0);
	SAY("ready");
	CHECK(ppoll(&(struct pollfd){.events = POLLIN}, 1, NULL, &during) == 1);
	CHECK(sigprocmask(SIG_SETMASK, NULL, &after) == 0);
	CHECK(sigismember(&after, SIGUSR1) && !sigismember(&after, SIGUSR2));
	SAY("ok");
	return 0;
}
