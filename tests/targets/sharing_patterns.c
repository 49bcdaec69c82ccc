/* Threads that communicate in known patterns. The tests find lines by the comments on them. */
#include "target.h"

#define THREADS 4
#define LINES 4096
#define ROUNDS 100
#define LINE 64

struct line {
	volatile uint64_t word;
} __attribute__((aligned(LINE)));

struct tally {
	volatile uint64_t hits, misses;
};

static struct line boxes[THREADS][THREADS][LINES];
static struct tally unpadded[THREADS] __attribute__((aligned(LINE)));
static struct line padded[THREADS];
static struct line common;
static struct tally *on_heap;
static struct line hostile __asm__("\"<script>document.title='run'</script>\"");

static pthread_barrier_t barrier;
static void (*work)(unsigned);

static void *run_thread(void *number)
{
	work((uintptr_t)number);
	return NULL;
}

/* The main thread is number 0, so numbers here are those of the report. */
static void run_all(void (*function)(unsigned))
{
	pthread_t threads[THREADS];

	work = function;
	CHECK(pthread_barrier_init(&barrier, NULL, THREADS) == 0);
	for (uintptr_t i = 1; i < THREADS; i++)
		threads[i] = start_thread(run_thread, (void *)i);
	function(0);
	for (unsigned i = 1; i < THREADS; i++)
		join_thread(threads[i]);
}

static bool (*sends)(unsigned from, unsigned to);

/* Each line of a box is written once and read once. */
static void exchange(unsigned self)
{
	for (unsigned other = 0; other < THREADS; other++)
		for (unsigned i = 0; sends(self, other) && i < LINES; i++)
			boxes[self][other][i].word = 1;
	pthread_barrier_wait(&barrier);
	for (unsigned other = 0; other < THREADS; other++)
		for (unsigned i = 0; sends(other, self) && i < LINES; i++)
			CHECK(boxes[other][self][i].word == 1);
}

static bool to_next(unsigned from, unsigned to)
{
	return to == (from + 1) % THREADS;
}

static bool to_others(unsigned from, unsigned to)
{
	return to != from;
}

static bool to_self(unsigned from, unsigned to)
{
	return to == from;
}

#define EXCHANGE(name, rule)       \
	static void name(void)     \
	{                          \
		sends = rule;      \
		run_all(exchange); \
	}

EXCHANGE(ring, to_next)
EXCHANGE(all_to_all, to_others)
EXCHANGE(none, to_self)

/* The barrier makes the threads take turns, however few CPUs there are. */
static void count(unsigned self)
{
	for (unsigned i = 0; i < ROUNDS; i++) {
		unpadded[self].misses++;			       /* unpadded */
		padded[self].word++;				       /* padded */
		__atomic_add_fetch(&common.word, 1, __ATOMIC_RELAXED); /* common */
		on_heap[self].hits++;				       /* on heap */
		hostile.word = i;
		pthread_barrier_wait(&barrier);
	}
}

static void counters(void)
{
	on_heap = aligned_alloc(LINE, sizeof(unpadded)); /* allocation */
	CHECK(on_heap);
	memset(on_heap, 0, sizeof(unpadded));
	run_all(count);
	for (unsigned i = 0; i < THREADS; i++)
		CHECK(unpadded[i].misses == ROUNDS && on_heap[i].hits == ROUNDS);
}

int main(__attribute__((unused)) int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"ring", ring}, {"all-to-all", all_to_all}, {"none", none}, {"counters", counters}};

	return run_scenario(scenarios, COUNT(scenarios), argv);
}
