/* A library with a counter of its own. Its constructor writes it before dlopen() returns. */
#include <stdint.h>

volatile uint64_t COUNTER;

__attribute__((constructor)) static void start_counting(void)
{
	COUNTER = 100;
}

void NAME(volatile uint64_t *other, unsigned times)
{
	for (unsigned i = 0; i < times; i++)
		COUNTER++;
	*other = times;
}
