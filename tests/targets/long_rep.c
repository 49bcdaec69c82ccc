/* Fills far more than was mapped at its start with one rep, on the heap or on the main stack. */
#include "target.h"

#define SIZE (6 << 20)

static void fill_by_rep(char *start)
{
	size_t count = SIZE;

	SAY("%lu %d", (uintptr_t)start, SIZE);
	__asm__ volatile("rep stosb" : "+D"(start), "+c"(count) : "a"(1) : "memory");
}

static __attribute__((noinline)) void fill_stack(void)
{
	char array[SIZE];

	fill_by_rep(array);
}

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "stack") == 0)
		fill_stack();
	else
		fill_by_rep(map_pages(SIZE / PAGE, PROT_READ | PROT_WRITE));
	return 0;
}
