/* For each line of input, writes `marks` from a known function and source line. Exits with 7. */
#include "target.h"

static volatile uint64_t marks[4];

static __attribute__((noinline)) int leave_marks(void)
{
	int line = 0;

	for (size_t i = 0; i < COUNT(marks); i++)
		marks[i] = line = __LINE__;
	return line;
}

int main(int argc, char **argv)
{
	SAY("ready %p %d", (void *)marks, getpid());
	/* With an argument, each line asks for that many rounds of scattered writes too. */
	while (await_line()) {
		static volatile char noise[1 << 16];
		long rounds = argc > 1 ? strtol(argv[1], NULL, 0) : 0;

		for (uint64_t state = 1; rounds-- > 0;) {
			state = state * 6364136223846793005 + 1;
			noise[state >> 48]++;
		}
		SAY("marked %d", leave_marks());
	}
	return 7;
}
