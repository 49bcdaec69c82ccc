/*
 * own_rseq_area local|global: registers an rseq area of its own, thread-local or not, so libc must
 * not. It then spins in a sequence that only an abort can leave, until a line comes. It fails if it
 * ever goes on inside the sequence after the kernel has disarmed it.
 */
#include "target.h"

#include <linux/rseq.h>
#include <poll.h>

#define SIGNATURE 0x53053053

static __thread struct rseq local;
static struct rseq global;

static bool spin_until_aborted(struct rseq *area)
{
	bool aborted;

	__asm__ volatile(".pushsection .data; .balign 32\n"
			 "1: .long 0, 0; .quad 2f, 3f - 2f, 4f\n"
			 ".popsection\n"
			 "movq $1b, %[descriptor]\n"
			 "2: cmpq $0, %[descriptor]; jne 2b\n"
			 "3: mov $0, %[aborted]; jmp 5f\n"
			 ".long %c[signature]\n"
			 "4: mov $1, %[aborted]\n"
			 "5:"
			 : [aborted] "=q"(aborted), [descriptor] "+m"(area->rseq_cs)
			 : [signature] "i"(SIGNATURE)
			 : "memory", "cc");
	return aborted;
}

static void ignore(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	struct rseq *area = strcmp(argv[1], "local") == 0 ? &local : &global;

	require(syscall(SYS_rseq, area, 32, 0, SIGNATURE) == 0);
	handle(SIGALRM, ignore, SA_RESTART);
	ualarm(50000, 50000);
	if (area == &global)
		checkpoint("ready");
	else
		SAY("ready");
	do
		CHECK(spin_until_aborted(area));
	while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) <= 0);
	SAY("ok");
	return 0;
}
