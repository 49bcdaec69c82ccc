/*
 * Loops that mislead a sampler. Each round touches the same addresses, so an exact trace of one
 * round has all that a sample of many may show. The second argument is the CPU time in ms, or with
 * "x" before it a number of rounds.
 */
#include "target.h"

#include <immintrin.h>
#include <ucontext.h>

#define NO_INLINE __attribute__((noinline))
#define SLOTS (1 << 22)
#define STEPS 4096
#define SPREAD 1021 /* a prime: STEPS of these stay below SLOTS */

void *chain[SLOTS];
_Alignas(64) int32_t values[SLOTS], indices[STEPS], masks[STEPS];
char source[1 << 16], destination[1 << 16];
volatile uint64_t decoy, sink;
static __thread volatile uint64_t own[64];

static char **arguments;

static int64_t cpu_ms(void)
{
	struct timespec time;

	CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void repeat(void (*round)(void))
{
	bool by_rounds = arguments[2][0] == 'x';
	long amount = strtol(arguments[2] + by_rounds, NULL, 10);
	int64_t end = cpu_ms() + amount;

	for (long i = 0; by_rounds ? i < amount : i % 64 || cpu_ms() < end; i++)
		round();
}

/* The load overwrites its own address, and the timer lands after it. */
NO_INLINE static void chase_round(void)
{
	void **at = chain;

	for (int i = 0; i < STEPS; i++)
		__asm__ volatile("chase_load: mov (%0), %0" : "+r"(at));
	sink = (uintptr_t)at;
}

static void chase(void)
{
	for (size_t i = 0; i < STEPS; i++)
		chain[i * SPREAD] = &chain[(i * 5 + 1) % STEPS * SPREAD];
	repeat(chase_round);
}

/* The store to the decoy lies just before the place where the timer lands, and never runs. */
NO_INLINE static void skip_round(void)
{
	for (int i = 0; i < STEPS; i++)
		__asm__ volatile("pause; jmp 1f; incq %0; 1: incq %1" : "+m"(decoy), "+m"(sink));
}

static void skip(void)
{
	repeat(skip_round);
}

/* Of each eight lanes, those from 0 to 5 but for 2 are active. */
static void prepare_lanes(void)
{
	for (int i = 0; i < STEPS; i++) {
		indices[i] = i * SPREAD;
		masks[i] = i % 8 < 6 && i % 8 != 2 ? -1 : 0;
		values[indices[i]] = i;
	}
}

__attribute__((target("avx2"))) NO_INLINE static void gather_round(void)
{
	__m256i mask = _mm256_load_si256((const __m256i *)masks), sum = _mm256_setzero_si256();

	for (int i = 0; i < STEPS; i += 8)
		sum += _mm256_mask_i32gather_epi32(_mm256_setzero_si256(), values,
						   _mm256_load_si256((const __m256i *)&indices[i]),
						   mask, sizeof(*values));
	sink = _mm256_extract_epi64(sum, 0);
}

static void gather(void)
{
	prepare_lanes();
	repeat(gather_round);
}

__attribute__((target("avx512f"))) NO_INLINE static void scatter_round(void)
{
	for (int i = 0; i < STEPS; i += 16)
		_mm512_mask_i32scatter_epi32(values, 0x3b3b, _mm512_load_si512(&indices[i]),
					     _mm512_set1_epi32(i), sizeof(*values));
}

static void scatter(void)
{
	prepare_lanes();
	repeat(scatter_round);
}

__attribute__((target("avx2"))) NO_INLINE static void masked_round(void)
{
	__m256i mask = _mm256_load_si256((const __m256i *)masks);

	for (int i = 0; i < STEPS; i++)
		_mm256_maskstore_epi32(&values[i * SPREAD], mask, mask);
}

static void masked(void)
{
	prepare_lanes();
	repeat(masked_round);
}

NO_INLINE static void copy_round(void)
{
	void *from = source, *to = destination;
	size_t size = sizeof(source);

	__asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(size) : : "memory");
}

static void copy(void)
{
	repeat(copy_round);
}

NO_INLINE static void own_round(void)
{
	for (size_t i = 0; i < STEPS; i++)
		own[i % COUNT(own)]++;
}

static void *count_in_own(void *unused)
{
	SAY("own %d %p", gettid(), (void *)own);
	repeat(own_round);
	return unused;
}

static void thread_local(void)
{
	pthread_t later = start_thread(count_in_own, NULL);

	count_in_own(NULL);
	join_thread(later);
}

#define FAULTING_LOAD_LENGTH 3

static void step_over(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += FAULTING_LOAD_LENGTH;
}

/* The timer lands on a load that always faults, and so touches nothing. */
NO_INLINE static void fault_round(void)
{
	__asm__ volatile("mov $8, %%eax; .rept 400; pause; .endr; mov (%%rax), %%rax" : : : "rax");
	for (int i = 0; i < 100; i++)
		sink++;
}

static void fault(void)
{
	handle(SIGSEGV, step_over, 0);
	repeat(fault_round);
}

NO_INLINE static void call_round(void)
{
	for (int i = 0; i < STEPS / 16; i++) {
		syscall(SYS_getppid);
		sink++;
	}
}

static void calls(void)
{
	checkpoint("ready");
	checkpoint("steady");
	repeat(call_round);
	checkpoint("done");
}

static void store_round(void)
{
	sink = 1;
}

static void store(void)
{
	repeat(store_round);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"chase", chase},   {"skip", skip},   {"gather", gather},    {"scatter", scatter},
		{"masked", masked}, {"copy", copy},   {"own", thread_local}, {"fault", fault},
		{"calls", calls},   {"store", store},
	};

	CHECK(argc == 3);
	arguments = argv;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
