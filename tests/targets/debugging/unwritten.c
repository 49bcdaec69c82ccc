/* Uses bytes that were never written, in wrong ways and in right ones. */
#include "../misuse.h"

#include <alloca.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <ucontext.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

struct padded {
	char tag;
	long value;
	unsigned first : 3, second : 4;
};

static volatile long sink;
static const char table[256];

APART static void took(void)
{
	sink++;
}

APART static void branch_on(const int *value)
{
	if (*value > 3) /* @branch */
		took();
}

APART static void copy(struct padded *to, const struct padded *from)
{
	*to = *from;
}

APART static void from_stack(void)
{
	int never[64]; /* @frame */

	branch_on((int *)hide(&never[40])); /* @from_stack */
}

APART static void wrong(void)
{
	int *numbers = (int *)hide(malloc(64)); /* @numbers */
	unsigned char *byte = (unsigned char *)hide(malloc(1));
	double *real = (double *)hide(malloc(sizeof(*real)));
	char *text = hide(malloc(100));
	int copied[16], null = open("/dev/null", O_WRONLY);

	numbers[0] = 1;
	memcpy(hide(copied), numbers, 64);
	branch_on(&copied[1]); /* @copied */
	numbers = realloc(numbers, 100000);
	branch_on(&numbers[2]);			      /* @moved */
	branch_on(&numbers[20000]);		      /* @grown */
	sink = *(const volatile char *)&table[*byte]; /* @index */
	if (*real * 2 > 1)			      /* @real */
		took();
	memset(text, 'x', 20);
	text[99] = 0;
	sink = strlen(text);			  /* @string */
	sink = write(null, text, 30);		  /* @write */
	sink = lseek(null, numbers[3], SEEK_SET); /* @argument */
	from_stack();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (info->si_signo == number && ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP])
		took();
}

APART static void in_alloca(size_t count)
{
	volatile int *values = alloca(count * sizeof(*values));

	values[1] = 7;
	branch_on((int *)&values[1]);
}

static void by_kernel(void)
{
	int *ends = (int *)hide(malloc(8)), *values = (int *)hide(malloc(64));
	struct stat status;
	unsigned char resident[4];

	CHECK(pipe(ends) == 0 && write(ends[1], table, 32) == 32);
	CHECK(read(ends[0], values, 8) == 8 &&
	      readv(ends[0], &(struct iovec){values + 2, 8}, 1) == 8);
	CHECK(ioctl(ends[0], FIONREAD, values + 4) == 0 && fstat(ends[0], &status) == 0);
	for (int i = 0; i < 5; i++)
		branch_on(&values[i]);
	CHECK(S_ISFIFO(status.st_mode));
	CHECK(mincore(map_pages(4, PROT_READ), 4 * PAGE, resident) == 0 && !(resident[3] & 1));
	handle(SIGUSR1, on_signal, 0);
	raise(SIGUSR1);
}

static void right(void)
{
	struct padded *one = (struct padded *)hide(malloc(sizeof(*one))), other;
	int *cleared = (int *)hide(calloc(4, sizeof(int))), *aligned;
	char *text = hide(malloc(200));

	one->tag = 1;
	one->value = 2;
	one->second = sink & 1;
	copy(&other, one);
	if (other.tag && other.value && other.second < 2)
		took();
	branch_on((int *)realloc(cleared, 1 << 20) + 3);
	CHECK(posix_memalign((void **)&aligned, 64, 64) == 0);
	strcpy(text, hide("short"));
	sink = strlen(text) + strcmp(text, hide("shorter")) +
	       snprintf(text + 10, 100, "%f %s", 1.5, hide("x"));
	in_alloca(sink % 7 + 3);
	by_kernel();
}

static int *volatile slot;

/* Neither side takes a lock, so nothing stamps the time between them. */
static void *answer(void *unused)
{
	for (int round = 0; round < 40; round++) {
		while (!slot)
			__builtin_ia32_pause();
		*(volatile int *)slot = round;
		slot = NULL;
	}
	return unused;
}

static void hand_over(void)
{
	pthread_t other = start_thread(answer, NULL);

	for (int round = 0; round < 40; round++) {
		int on_stack[40], *place = round % 2 ? (int *)hide(malloc(400)) : &on_stack[round];

		for (slot = place; slot;)
			__builtin_ia32_pause();
		branch_on(place);
	}
	join_thread(other);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(wrong),
		SCENARIO(right),
		SCENARIO(hand_over),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
