/*
 * A program small enough for its traces to be kept in tests/formats. It first prints its account of
 * what it is about to do, as JSON: allocate two blocks, free the first, and store 1, 2, ... to its
 * cells in order. With one argument it goes round the cells for long enough to be sampled. With two
 * it ends in a store to an address that is not mapped.
 */
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define CELLS 4
#define SAMPLED_LAPS 20000000
#define FREED_SIZE 24
#define KEPT_SIZE 100
#define UNMAPPED 0x1230

uint64_t cells[CELLS];

/* The store is its first instruction. */
void store(uint64_t *cell, uint64_t value);
void *malloc(size_t size);
void free(void *block);
void run(long argc);

__asm__(".text; .globl _start, store, malloc, free\n"
	"_start: mov (%rsp), %rdi; call run\n"
	".type store, @function; store: mov %rsi, (%rdi); ret; .size store, . - store\n"
	".type malloc, @function; malloc: mov unused(%rip), %rax; addq $128, unused(%rip); ret\n"
	".size malloc, . - malloc\n"
	".type free, @function; free: nop; ret; .size free, . - free\n"
	".data; unused: .quad pool\n"
	".bss; .balign 4096; pool: .zero 4096\n"
	".text\n");

static long call_kernel(long number, long first, long second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

static __attribute__((noinline)) char *put(char *out, const char *before, uint64_t number)
{
	uint64_t unit = 1;

	while (*before)
		*out++ = *before++;
	while (number / unit >= 10)
		unit *= 10;
	for (; unit; unit /= 10)
		*out++ = (char)('0' + number / unit % 10);
	return out;
}

void run(long argc)
{
	uint64_t stores = argc == 2 ? (uint64_t)CELLS * SAMPLED_LAPS : CELLS;
	void *freed = malloc(FREED_SIZE), *kept = malloc(KEPT_SIZE);
	char line[512], *end = line;

	end = put(end, "{\"pid\": ", call_kernel(SYS_getpid, 0, 0, 0));
	end = put(end, ", \"store\": ", (uintptr_t)store);
	end = put(end, ", \"cells\": ", (uintptr_t)cells);
	end = put(end, ", \"count\": ", CELLS);
	end = put(end, ", \"freed\": ", (uintptr_t)freed);
	end = put(end, ", \"freed_size\": ", FREED_SIZE);
	end = put(end, ", \"kept\": ", (uintptr_t)kept);
	end = put(end, ", \"kept_size\": ", KEPT_SIZE);
	end = put(end, ", \"unmapped\": ", UNMAPPED);
	*end++ = '}';
	*end++ = '\n';
	call_kernel(SYS_write, 1, (long)line, end - line);

	free(freed);
	for (uint64_t i = 0; i < stores; i++)
		store(&cells[i % CELLS], i + 1);
	if (argc == 3)
		store((uint64_t *)UNMAPPED, 0);
	call_kernel(SYS_exit_group, 0, 0, 0);
}
