/*
 * Enters and leaves chosen() in each way. Everything inside it writes the next element of `inside`,
 * and everything outside writes `outside`.
 */
#include "target.h"

#include <setjmp.h>
#include <stdatomic.h>

#define SEPARATE __attribute__((noinline))

volatile uint64_t inside[32], outside;
static size_t marks;
static jmp_buf escape;

SEPARATE static void mark(void)
{
	inside[marks++] = 1;
}

/* Calls `body`, which here is a jump: the function has no `ret` of its own. */
void chosen(void (*body)(void));
__asm__(".text; .globl chosen; .type chosen, @function; chosen: jmp *%rdi; .size chosen, . - "
	"chosen");

static void call_twice(void (*body)(void))
{
	for (int i = 0; i < 2; i++) {
		outside = 1;
		if (!setjmp(escape))
			chosen(body);
		outside = 2;
	}
}

static void plain(void)
{
	call_twice(mark);
}

static void recurse(void)
{
	static int depth;

	mark();
	if (++depth < 3)
		chosen(recurse);
	depth--;
	mark();
}

static void recursive(void)
{
	call_twice(recurse);
}

static void jump_out(void)
{
	mark();
	longjmp(escape, 1);
}

static void long_jump(void)
{
	call_twice(jump_out);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	CHECK(number && info && context);
	mark();
}

static void take_signal(void)
{
	raise(SIGUSR1);
	mark();
}

/* The handler's stack lies above the function's frame, yet the function has not returned. */
static void signalled(void)
{
	char above[64 * 1024];

	CHECK(sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof(above)}, NULL) == 0);
	handle(SIGUSR1, on_signal, SA_ONSTACK);
	call_twice(take_signal);
	CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static atomic_int asked, answered;

static void *stay_outside(void *unused)
{
	for (; answered < 2; answered++) {
		while (asked == answered)
			usleep(100);
		outside = 3;
	}
	return unused;
}

static void await_other_thread(void)
{
	for (asked++; answered < asked;)
		usleep(100);
	mark();
}

static void other_thread(void)
{
	pthread_t thread = start_thread(stay_outside, NULL);

	call_twice(await_other_thread);
	join_thread(thread);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"plain", plain},	  {"recursive", recursive},	  {"long-jump", long_jump},
		{"signalled", signalled}, {"other-thread", other_thread},
	};

	CHECK(argc == 2);
	checkpoint("ready");
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
