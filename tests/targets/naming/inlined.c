/* Writes `cells` from an inlined function. With an argument, it first moves its own code to
 * anonymous memory. */
#include "account.h"

#define CELLS 100

extern char _init[], etext[];

struct {
	volatile long cells[CELLS];
} table;

static inline __attribute__((always_inline)) void set_cell(int index)
{
	table.cells[index] = index; /* the write */
}

UNSEEN static void set_all(void)
{
	for (int i = 0; i < CELLS; i++)
		set_cell(i);
}

/* The linker can discard it, and it is large enough to reach from address 0 over all the rest. */
#define TEN(statement)                                                                            \
	statement statement statement statement statement statement statement statement statement \
		statement
void never_called(void);
void never_called(void)
{
	TEN(TEN(TEN(set_cell(0); table.cells[1] = 0;)))
}

static void move_code(void)
{
	char *start = (char *)((uintptr_t)_init & -PAGE);
	size_t size = (etext - start + PAGE - 1) & -PAGE;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(copy != MAP_FAILED &&
	      mprotect(memcpy(copy, start, size), size, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
}

int main(int argc, __attribute__((unused)) char **argv)
{
	if (argc > 1)
		move_code();
	checkpoint("ready");
	set_all();
	checkpoint("done");
	return 0;
}
