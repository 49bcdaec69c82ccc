/* Each function goes through one object in one pattern, ACCESSES times. */
#include "target.h"

#define ACCESSES 2000
#define NO_INLINE __attribute__((noinline))

static volatile uint64_t forward[ACCESSES], unrolled[ACCESSES], columns[ACCESSES][32];
static volatile uint64_t scattered[1 << 16], counter;

static NO_INLINE void write_forward(void)
{
	for (size_t i = 0; i < ACCESSES; i++)
		forward[i] = i; /* the forward line */
}

static NO_INLINE void write_unrolled(void)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < ACCESSES; i++)
		unrolled[i] = i;
}

static NO_INLINE void read_column(void)
{
	for (size_t i = 0; i < ACCESSES; i++)
		(void)columns[i][0];
}

static NO_INLINE void read_scattered(void)
{
	uint32_t state = 1;

	for (size_t i = 0; i < ACCESSES; i++) {
		state = state * 1664525 + 1013904223;
		(void)scattered[state >> 16];
	}
}

static NO_INLINE void write_counter(void)
{
	for (size_t i = 0; i < ACCESSES; i++)
		counter = i;
}

static NO_INLINE void write_array(volatile uint64_t *array)
{
	fill(array, ACCESSES);
}

static NO_INLINE void *use_stack(void *unused)
{
	volatile uint64_t array[ACCESSES];

	write_array(array);
	SAY("%d", gettid());
	return unused;
}

int main(void)
{
	write_forward();
	write_unrolled();
	read_column();
	read_scattered();
	write_counter();
	write_array(map_pages(4, PROT_READ | PROT_WRITE));
	/* The second thread is given the first one's stack. */
	join_thread(start_thread(use_stack, NULL));
	join_thread(start_thread(use_stack, NULL));
	return 0;
}
