/*
 * argv[1] threads on one CPU each add 1 to a counter argv[2] times, in a restartable sequence that
 * dawdles between its load and its store. Prints "sequences ENTERED ABORTED". With no arguments,
 * one sequence is aborted by a fault. With one, the sequence is rewritten between its runs.
 */
#include "target.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/rseq.h>
#include <ucontext.h>

#ifdef THROUGH_POINTER
#define NAME_DESCRIPTOR "mov descriptor_pointer(%%rip), %%rdx; mov %%rdx, %[descriptor]\n"
#elif defined(THROUGH_STACK)
#define NAME_DESCRIPTOR "mov %[copy], %[descriptor]\n"
#else
#define NAME_DESCRIPTOR "movq $1b, %[descriptor]\n"
#endif

uint64_t counter;
static atomic_long entries, aborts;
static long additions;
extern const char sequence_start[], sequence_end[], sequence_abort[];
extern volatile char sequence_step[];

__attribute__((noinline)) static bool try_to_add(uint64_t *sum)
{
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	struct rseq_cs copy = {.start_ip = (uintptr_t)sequence_start,
			       .post_commit_offset = sequence_end - sequence_start,
			       .abort_ip = (uintptr_t)sequence_abort};
	bool committed;

	__asm__ volatile(".pushsection .data; .balign 32\n"
			 "1: .long 0, 0; .quad sequence_start, sequence_end - sequence_start, "
			 "sequence_abort\n"
			 "descriptor_pointer: .quad 1b\n"
			 ".popsection\n" NAME_DESCRIPTOR
			 "sequence_start: mov (%[sum]), %%rdx; mov $20, %%ecx\n"
			 "2: dec %%ecx; jnz 2b\n"
			 "add $1, %%rdx; sequence_step = . - 1; mov %%rdx, (%[sum])\n"
			 "sequence_end: mov $1, %[committed]; jmp 4f\n"
			 ".long %c[signature]\n"
			 "sequence_abort: mov $0, %[committed]\n"
			 "4:"
			 : [committed] "=&q"(committed), [descriptor] "=m"(area->rseq_cs)
			 : [sum] "r"(sum), [signature] "i"(RSEQ_SIG), [copy] "r"(&copy)
			 : "rcx", "rdx", "memory", "cc");
	__atomic_store_n(&area->rseq_cs, 0, __ATOMIC_RELAXED);
	entries++;
	aborts += !committed;
	return committed;
}

static void *add(void *unused)
{
	for (long i = 0; i < additions; i++)
		while (!try_to_add(&counter))
			;
	return unused;
}

static void contend(int threads)
{
	pthread_t started[threads];
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
	for (int i = 0; i < threads; i++)
		started[i] = start_thread(add, NULL);
	for (int i = 0; i < threads; i++)
		join_thread(started[i]);
	CHECK(counter == (uint64_t)(threads * additions));
}

static volatile int faults;

static void on_fault(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGSEGV && info->si_addr == NULL);
	CHECK(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (greg_t)sequence_abort);
	faults++;
}

/* As a compiler at run time might. */
static void rewrite(void)
{
	char *page = (char *)sequence_step - (uintptr_t)sequence_step % PAGE;

	CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	additions = 1;
	for (char step = 1; step <= 10; step++) {
		*sequence_step = step;
		add(NULL);
	}
	CHECK(counter == 55);
}

int main(int argc, char **argv)
{
	require(__rseq_size > 0);
	checkpoint("ready");
	if (argc == 3) {
		additions = atol(argv[2]);
		contend(atoi(argv[1]));
	} else if (argc == 2) {
		rewrite();
	} else {
		handle(SIGSEGV, on_fault, 0);
		while (faults == 0)
			CHECK(!try_to_add(NULL));
	}
	SAY("sequences %ld %ld", entries, aborts);
	return 0;
}
