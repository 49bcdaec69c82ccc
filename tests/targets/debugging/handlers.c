/* Faults with a handler in place. The second argument says what that does. */
#include "../misuse.h"

#include <setjmp.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

static const char *variant;
static sigjmp_buf escape;
static char *page;

APART static void poke(char *at)
{
	*(volatile char *)at = 1; /* @poke */
}

static bool is(const char *name)
{
	return strstr(variant, name);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (info->si_addr == page) {
		CHECK(mprotect(page, PAGE, PROT_WRITE) == 0);
		return;
	}
	if (is("jump"))
		siglongjmp(escape, 1);
	if (is("exit"))
		exit(70);
	if (is("abort"))
		abort();
	if (is("kill"))
		raise(SIGKILL);
	if (is("again"))
		poke(hide(NULL));
	signal(number, SIG_DFL);
	if (is("raise"))
		raise(number);
}

static void install(void)
{
	static char other_stack[1 << 17];

	CHECK(sigaltstack(&(stack_t){other_stack, 0, sizeof(other_stack)}, NULL) == 0);
	handle(SIGSEGV, on_fault,
	       (is("stack") ? SA_ONSTACK : 0) | (is("nodefer") ? SA_NODEFER : 0));
	page = map_pages(1, PROT_NONE);
	poke(page);
}

static void fault(void)
{
	char *block = hide(malloc(1 << 26)); /* @allocation */

	install();
	free(hide(block));
	if (!sigsetjmp(escape, 1))
		poke(block + 100); /* @fault */
	exit(3);
}

static void survive(void)
{
	install();
	exit(3);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fault),
		SCENARIO(survive),
	};

	variant = argc > 2 ? argv[2] : "";
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
