/*
 * hot_loops SCENARIO: code that the translator rewrites once it is hot.
 *
 * "warm" and "cold" do the same from measured() on, and "warm" has first run it all for long.
 * "signalled" prefetches in a long loop while a timer interrupts it, and says how often.
 */
#include "target.h"

#include <sys/time.h>

#define PAGES 64
#define CELLS (PAGES * PAGE / 8L)
#define WARM_UP_ROUNDS 60
#define TICKS 100

typedef void loop(uint64_t *cells, long count, long stride);

loop copy, walk, search, far_apart, idle, branch;
extern const char away_code[], away_end[];

/* Each loop has a way of its own to find its addresses, and to end. */
__asm__(".text\n"
	"copy: xor %eax, %eax\n"
	"1: mov (%rdi,%rax,8), %rcx; mov %rcx, 8(%rdi,%rax,8); inc %rax; cmp %rsi, %rax; jb 1b\n"
	"ret\n"
	/* In the translator's own registers, by a stride that only a register knows. */
	"walk: mov %rdi, %r11; mov %rsi, %r10\n"
	"1: addq $0, (%r11); add %rdx, %r11; dec %r10; jnz 1b\n"
	"ret\n"
	/* It leaves from the middle, with the carry flag alive all the way round. */
	"search: mov %rsi, %rcx; stc\n"
	"1: mov %fs:0, %rax; lea -1(%rcx), %rcx; jrcxz 2f; mov (%rdi), %rax; lea 8(%rdi), %rdi\n"
	"mov %rax, -8(%rsp); mov away(%rip), %rax; jc 1b; ud2\n"
	"2: ret\n"
	/* A stride that the trace's format cannot predict. */
	"far_apart: movabs $0x200000008, %rdx\n"
	"1: prefetcht0 (%rdi); add %rdx, %rdi; dec %rsi; jnz 1b\n"
	"ret\n"
	"idle: dec %rsi; jnz idle\n"
	"ret\n"
	/* The data chooses among branches and callees, one of which is in another mapping. */
	"branch: mov (%rdi), %rax; add $8, %rdi; test $4, %al; jz 1f\n"
	"mov %rax, %r10; and $0xf8, %r10; mov spare(%r10), %r11\n"
	"1: test $8, %al; jnz 2f; incq spare(%rip)\n"
	"2: and $3, %eax; call *callees(,%rax,8); dec %rsi; jnz branch\n"
	"ret\n"
	"callee0: mov -8(%rdi), %r11; ret\n"
	"callee1: push %rdi; pop %r10; ret\n"
	"callee2: ret\n"
	"away_code: mov -8(%rdi), %r9; ret; away_end:\n"
	".data; .globl away; callees: .quad callee0, callee1, callee2; away: .quad 0\n"
	".bss; spare: .zero 256\n"
	".text\n");

extern void *away;
static uint64_t cells[CELLS + 1] __attribute__((aligned(PAGE)));
static loop *const loops[] = {copy, walk, search, far_apart, idle, branch};
static volatile long interruptions;

static void open_page(int number, siginfo_t *fault, void *context)
{
	(void)number, (void)context;
	CHECK(mprotect((char *)fault->si_addr - (uintptr_t)fault->si_addr % PAGE, PAGE,
		       PROT_READ | PROT_WRITE) == 0);
	interruptions++;
}

static void scramble(long first, long count)
{
	for (long i = first; i < first + count; i++)
		cells[i] = i * 0x9e3779b97f4a7c15 >> 40 ^ i * i >> 3;
}

static APART void measured(void)
{
	static const long counts[] = {2, 19, 45, 130};
	uint64_t *edge = &cells[PAGE / 8];

	for (size_t i = 0; i < COUNT(loops); i++) {
		scramble(PAGE / 8 - 100, 130);
		for (size_t k = 0; k < COUNT(counts); k++) {
			CHECK(mprotect(edge, PAGE, PROT_NONE) == 0);
			loops[i](edge - 100, counts[k], 8);
			CHECK(mprotect(edge, PAGE, PROT_READ | PROT_WRITE) == 0);
		}
	}
	walk(edge, 100, -24);
	walk(edge, 100, 0);
	/* Each loop that touches the cells has run into the closed page, on its longest way. */
	_exit(interruptions == 4 ? 0 : 1);
}

static void run_loops(int rounds)
{
	void *page = map_pages(1, PROT_READ | PROT_WRITE);

	away = memcpy(page, away_code, away_end - away_code);
	CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
	handle(SIGSEGV, open_page, 0);
	for (size_t i = 0; rounds && i < COUNT(loops); i++) {
		scramble(0, CELLS);
		/* The call's stop lets the worker catch up with its samples. */
		for (int round = 0; round < rounds; round++, getppid())
			loops[i](cells, CELLS, 8);
	}
	measured();
}

static void warm(void)
{
	run_loops(WARM_UP_ROUNDS);
}

static void cold(void)
{
	run_loops(0);
}

static void arm_timer(void)
{
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1000}}, NULL) == 0);
}

static void count_tick(int number, siginfo_t *tick, void *context)
{
	(void)number, (void)tick, (void)context;
	if (++interruptions < TICKS)
		arm_timer();
}

static void signalled(void)
{
	const long count = 1000003;
	long laps = 0;

	handle(SIGALRM, count_tick, 0);
	arm_timer();
	for (; laps < 20 || interruptions < TICKS; laps++) {
		long left = count;

		__asm__ volatile("1: prefetcht0 (%1,%0,8); dec %0; jnz 1b"
				 : "+r"(left)
				 : "r"(cells));
	}
	SAY("%ld", laps * count);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"warm", warm}, {"cold", cold}, {"signalled", signalled}};

	CHECK(argc == 2);
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
