/* Runs for a while, has a pointer overwritten, and crashes on it. */
#include "../misuse.h"

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

struct holder {
	char name[16];
	long *pointer;
};

static const char *variant;
static struct holder *holder;
long counters[8];

APART static void churn(unsigned rounds)
{
	static volatile char noise[1 << 20];

	for (unsigned i = 0; i < rounds; i++) {
		char *block = hide(malloc(1 + random() % 200));

		noise[random() % sizeof(noise)] = 1;
		free(block);
	}
}

APART static void *spoil(void *unused)
{
	*(long *volatile *)&holder->pointer = (long *)0x7777; /* @spoil */
	return unused;
}

APART static long use(long *pointer)
{
	return *pointer; /* @use */
}

static void give_up(int number, siginfo_t *info, void *context)
{
	_exit(70 + !(number && info && context));
}

static void crash(void)
{
	int ends[2];

	holder = (struct holder *)hide(malloc(sizeof(*holder))); /* @holder */
	holder->pointer = counters;
	SAY("%p", (void *)&holder->pointer);
	join_thread(start_thread((void *(*)(void *))hide, NULL));
	churn(strstr(variant, "long") ? 300000 : 10);
	*(volatile long *)&counters[3] = 1; /* @count */
	if (strstr(variant, "thread"))
		join_thread(start_thread(spoil, NULL));
	else if (strstr(variant, "kernel"))
		CHECK(pipe(ends) == 0 && write(ends[1], "0123456789abcdefghijklmn", 24) == 24 &&
		      read(ends[0], hide(holder), 24) == 24);
	else
		spoil(NULL);
	if (strstr(variant, "handler"))
		handle(SIGSEGV, give_up, 0);
	churn(100);
	counters[0] = use(holder->pointer);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(crash),
	};

	variant = argc > 2 ? argv[2] : "";
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
