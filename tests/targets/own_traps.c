/* A program with its own use for SIGTRAP and the trap flag, which a stepping tracer also uses. */
#include "target.h"

#include <ucontext.h>

#define TRAP_FLAG 0x100

static volatile int traps, last_code;
static volatile greg_t pcs[8];

static void on_trap(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGTRAP && traps < (int)COUNT(pcs));
	last_code = info->si_code;
	pcs[traps++] = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

static bool action_is(void *expected)
{
	struct sigaction action;

	CHECK(sigaction(SIGTRAP, NULL, &action) == 0);
	return (void *)action.sa_sigaction == expected;
}

/* Each scenario checks itself before a trace, during it and after it. */
static void three_times(void (*verify)(void))
{
	verify();
	checkpoint("before");
	verify();
	checkpoint("during");
	verify();
}

static void verify_handled(void)
{
	traps = 0;
	raise(SIGTRAP);
	CHECK(traps == 1 && last_code == SI_TKILL);
	__asm__ volatile("int3");
	CHECK(traps == 2 && last_code == SI_KERNEL);
	CHECK(action_is(on_trap) && !is_blocked(SIGTRAP));
}

static void handled(void)
{
	handle(SIGTRAP, on_trap, 0);
	three_times(verify_handled);
}

static void verify_blocked(void)
{
	sigset_t pending;

	CHECK(action_is(on_trap) && is_blocked(SIGTRAP));
	traps = 0;
	raise(SIGTRAP);
	CHECK(traps == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGTRAP));
	mask_signal(SIG_UNBLOCK, SIGTRAP);
	CHECK(traps == 1 && last_code == SI_TKILL);
	mask_signal(SIG_BLOCK, SIGTRAP);
}

static void blocked(void)
{
	handle(SIGTRAP, on_trap, 0);
	mask_signal(SIG_BLOCK, SIGTRAP);
	three_times(verify_blocked);
}

static void verify_ignored(void)
{
	CHECK(action_is(SIG_IGN));
	raise(SIGTRAP);
}

static void ignored(void)
{
	signal(SIGTRAP, SIG_IGN);
	three_times(verify_ignored);
}

static void verify_flags(void)
{
	uint64_t wide;
	uint16_t narrow;

	__asm__ volatile("lea -128(%%rsp), %%rsp\n"
			 "pushfq; mov (%%rsp), %0; popfq; pushfw; mov (%%rsp), %1; popfw\n"
			 "lea 128(%%rsp), %%rsp"
			 : "=r"(wide), "=r"(narrow));
	CHECK(!(wide & TRAP_FLAG) && !(narrow & TRAP_FLAG));
}

static void pushed_flags(void)
{
	three_times(verify_flags);
}

static void verify_stepping(void)
{
	greg_t first;

	traps = 0;
	__asm__ volatile("lea 1f(%%rip), %0; lea -128(%%rsp), %%rsp\n"
			 "pushfq; pushfq; orq $0x100, (%%rsp); popfq\n"
			 "1: nop; nop; popfq; lea 128(%%rsp), %%rsp"
			 : "=r"(first)
			 :
			 : "memory", "cc");
	CHECK(traps == 3 && last_code == TRAP_TRACE);
	CHECK(pcs[0] == first + 1 && pcs[1] == first + 2 && pcs[2] == first + 3);
}

static void self_stepping(void)
{
	handle(SIGTRAP, on_trap, 0);
	three_times(verify_stepping);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"handled", handled},
		{"blocked", blocked},
		{"ignored", ignored},
		{"pushed-flags", pushed_flags},
		{"self-stepping", self_stepping},
	};

	CHECK(argc == 2);
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
