/*
 * Makes calls with a known value in every register, until a signal finds it in its own code. With
 * an argument, it makes many quick calls before each that a tracer must stop it at.
 */
#include "canaries.h"
#include "unstopped.h"

#include <ucontext.h>

static volatile sig_atomic_t was_signalled;

static void on_signal(int number, siginfo_t *info, void *context)
{
	extern const char __executable_start[], etext[];
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	CHECK(number && info && pc >= __executable_start && pc < etext);
	was_signalled = true;
}

int main(int argc, char **argv)
{
	stack_t own = {.ss_sp = map_pages(16, PROT_READ | PROT_WRITE), .ss_size = 16 * PAGE}, found;
	uint64_t random = 1;

	CHECK(argv && sigaltstack(&own, NULL) == 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	handle(SIGUSR1, on_signal, SA_ONSTACK);
	choose_vector_canaries();
	SAY("ready");
	while (!was_signalled) {
		if (argc > 1)
			hurry();
		else
			check_canaries(&random);
		CHECK(sigaltstack(NULL, &found) == 0 && found.ss_sp == own.ss_sp &&
		      !found.ss_flags);
	}
	CHECK(sigaltstack(NULL, &found) == 0 && found.ss_sp == own.ss_sp && !found.ss_flags);
	CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGUSR1));
	SAY("ok");
	return 0;
}
