/*
 * produce() writes each element of `produced`, and leaves in between as the argument says. Other
 * code writes to `consumed` meanwhile.
 */
#include "account.h"

#include <setjmp.h>
#include <ucontext.h>

#define TURNS 20
#define STACK_BYTES 65536

volatile long produced[TURNS], consumed[TURNS];

static ucontext_t contexts[3];
static sigjmp_buf jumps[3];
static bool has_left[3], uses_jumps;
static int current;

/* All of them leave from the same place. */
UNSEEN static void switch_to(int next)
{
	int last = current;

	current = next;
	if (!uses_jumps) {
		CHECK(swapcontext(&contexts[last], &contexts[next]) == 0);
		return;
	}
	has_left[last] = true;
	if (sigsetjmp(jumps[last], 0))
		return;
	if (has_left[next])
		siglongjmp(jumps[next], 1);
	setcontext(&contexts[next]);
}

UNSEEN static void produce(void (*leave)(int))
{
	for (int i = 0; i < TURNS; i++) {
		leave(2);
		produced[i] = i;
	}
}

static void run_producer(void)
{
	produce(switch_to);
	for (;;)
		switch_to(0);
}

static void run_consumer(void)
{
	for (int i = 0;; i++) {
		consumed[i % TURNS] = i;
		switch_to(0);
	}
}

UNSEEN static void schedule(char *stacks)
{
	for (int i = 1; i <= 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack =
			(stack_t){.ss_sp = stacks + (i - 1) * STACK_BYTES, .ss_size = STACK_BYTES};
		makecontext(&contexts[i], i == 1 ? run_producer : run_consumer, 0);
	}
	for (int i = 0; i <= TURNS; i++) {
		switch_to(1);
		consumed[0] = i;
	}
}

static void jump_out(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	siglongjmp(jumps[0], 1);
}

/* It never returns, but leaves by a handler whose stack lies above its own. */
static void fault_in_the_end(int unused)
{
	static int turns;

	(void)unused;
	if (turns++ == TURNS - 1) {
		produced[TURNS - 1] = 1;
		raise(SIGUSR1);
	}
}

UNSEEN static void leave_by_handler(char *stack)
{
	CHECK(sigaltstack(&(stack_t){stack, 0, STACK_BYTES}, NULL) == 0);
	handle(SIGUSR1, jump_out, SA_ONSTACK);
	if (!sigsetjmp(jumps[0], 1))
		produce(fault_in_the_end);
	for (int i = 0; i < TURNS; i++)
		consumed[i] = i;
}

int main(int argc, char **argv)
{
	static char apart[2 * STACK_BYTES];
	char within[2 * STACK_BYTES];

	CHECK(argc == 2);
	uses_jumps = strcmp(argv[1], "longjmp") == 0;
	if (strcmp(argv[1], "handler") == 0)
		leave_by_handler(within);
	else
		schedule(strcmp(argv[1], "within") == 0 ? within : apart);
	return 0;
}
