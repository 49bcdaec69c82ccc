/* Built twice, with NAME and SLOT differing, into libraries of one size and layout. */
#include <stdint.h>

__attribute__((noinline, visibility("hidden"))) void NAME(volatile uint64_t *marks)
{
	for (int i = 0; i < 100; i++)
		marks[SLOT] = SLOT;
}

int plugin_run(volatile uint64_t *marks)
{
	NAME(marks);
	return SLOT;
}
