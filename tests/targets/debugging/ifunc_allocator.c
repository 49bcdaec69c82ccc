/* An allocator whose entry points are chosen when it is loaded. */
#include <stddef.h>
#include <string.h>

static _Alignas(16) char arena[1 << 22];
static size_t used;

static void *take(size_t size)
{
	return arena + __atomic_fetch_add(&used, (size + 31) & -16UL, __ATOMIC_RELAXED);
}

static void *take_cleared(size_t count, size_t size)
{
	return take(count * size);
}

static void *take_again(void *ptr, size_t size)
{
	return ptr ? memmove(take(size), ptr, size) : take(size);
}

static void give_back(void *ptr)
{
	__asm__ volatile("" : : "r"(ptr));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHOSEN(name, function)                                             \
	__attribute__((used)) static typeof(function) *choose_##name(void) \
	{                                                                  \
		return function;                                           \
	}                                                                  \
	typeof(function) name __attribute__((ifunc("choose_" #name)))

CHOSEN(malloc, take);
CHOSEN(calloc, take_cleared);
CHOSEN(realloc, take_again);
CHOSEN(free, give_back);
// NOLINTEND(bugprone-macro-parentheses)
