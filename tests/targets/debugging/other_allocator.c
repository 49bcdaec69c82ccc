/* Uses the allocator whose functions are given as macros rightly, and then reads a freed block. */
#include "../misuse.h"

#ifndef ALLOCATE
#define ALLOCATE calloc
#define RESIZE realloc
#define RELEASE free
#define DUPLICATE strdup
#endif

void *ALLOCATE(size_t nmemb, size_t size);
void *RESIZE(void *ptr, size_t size);
void RELEASE(void *ptr);
char *DUPLICATE(const char *s);

// NOLINTBEGIN(clang-analyzer-*,readability-redundant-declaration)

static void *work(void *unused)
{
	for (size_t i = 1; i <= 50; i++)
		RELEASE(memset(RESIZE(ALLOCATE(i, 8), 20 * i), 1, 20 * i));
	return unused;
}

int main(void)
{
	char *block = hide(ALLOCATE(3, 111));

	join_thread(start_thread(work, NULL));
	SAY("%s", DUPLICATE(hide("a copy")));
	RELEASE(hide(block));
	return *(volatile char *)(block + 100) && false;
}

// NOLINTEND(clang-analyzer-*,readability-redundant-declaration)
