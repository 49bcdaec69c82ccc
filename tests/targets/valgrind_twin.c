/*
 * Runs the same instructions on the same addresses natively and under Valgrind: it has no libc, and
 * a stack of its own. Each label marks an instruction that the two are known to trace differently.
 */
#include <stdint.h>

#define COUNT 200

static uint32_t values[COUNT], copy[COUNT];
__attribute__((used, aligned(16))) static char stack[1 << 16];

static __attribute__((noinline)) void sort(uint32_t *first, uint32_t *end)
{
	if (end - first < 2)
		return;

	uint32_t *split = first;

	for (uint32_t *next = first; next < end; next++) {
		if (*next <= end[-1]) {
			uint32_t lower = *next;

			*next = *split;
			*split++ = lower;
		}
	}
	sort(first, split - 1);
	sort(split, end);
}

__attribute__((used)) static void work(void)
{
	uint32_t state = 1;
	void *from = values, *to = copy;
	uint64_t count = COUNT;

	for (int i = 0; i < COUNT; i++)
		values[i] = state = state * 1664525 + 1013904223;
	sort(values, values + COUNT);
	__asm__ volatile("repeated: rep movsl" : "+S"(from), "+D"(to), "+c"(count) : : "memory");
	__asm__ volatile("incl %0; prefetcht0 %0; locked: lock incl %0" : "+m"(copy[0]));
}

__asm__(".text; .globl _start\n"
	"_start: mov $stack + 65536, %esp\n"
	"call work\n"
	"mov $60, %eax; xor %edi, %edi; syscall\n");
