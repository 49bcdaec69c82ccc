/* Nothing but malloc and free, as often as the argument says, with a thousand blocks live. */
#include "target.h"

int main(int argc, char **argv)
{
	static void *volatile blocks[1024];
	size_t rounds = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;

	for (size_t i = 0; i < rounds; i++) {
		free(blocks[i % COUNT(blocks)]);
		blocks[i % COUNT(blocks)] = malloc(16 + i % 7 * 24);
	}
	return 0;
}
