/* What the C and the C++ workers share. test_soak.py describes what all such programs do. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BLOCK 300000
#define SHIFTS 251
#define WAIT_MS 3
#define MUST(condition) ((condition) ? (void)0 : harmed(#condition, __LINE__))

struct worker {
	void (*lap)(struct worker *);
	int descriptor;
	long laps;
};

static char pattern[BLOCK + SHIFTS];
static long oddities;

static inline void harmed(const char *condition, int line)
{
	fprintf(stderr, "line %d: failed: %s (errno %d)\n", line, condition, errno);
	_exit(99);
}

static inline void note_oddity(const char *what, long result)
{
	fprintf(stderr, "%s gave %ld (errno %d)\n", what, result, errno);
	__atomic_add_fetch(&oddities, 1, __ATOMIC_SEQ_CST);
}

/* The bytes that a call has moved, of all that it should have. */
static inline size_t moved(const char *what, ssize_t result, size_t wanted)
{
	MUST(result > 0 || (result < 0 && errno == EINTR));
	if (result != (ssize_t)wanted)
		note_oddity(what, result);
	return result < 0 ? 0 : result;
}

static inline char *block_of(const struct worker *worker)
{
	return pattern + worker->laps % SHIFTS;
}

static inline long microseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static inline void *keep_working(void *argument)
{
	for (struct worker *worker = (struct worker *)argument;;) {
		worker->lap(worker);
		__atomic_add_fetch(&worker->laps, 1, __ATOMIC_SEQ_CST);
	}
	return NULL;
}

static inline void run_workers(struct worker *workers, size_t count)
{
	long *goals = (long *)calloc(count, sizeof(*goals));
	pthread_t thread;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)rand();
	for (size_t i = 0; i < count; i++)
		MUST(pthread_create(&thread, NULL, keep_working, &workers[i]) == 0);
	do {
		for (size_t i = 0; i < count; i++)
			goals[i] = __atomic_load_n(&workers[i].laps, __ATOMIC_SEQ_CST) + 2;
		for (size_t i = 0; i < count; i++)
			while (__atomic_load_n(&workers[i].laps, __ATOMIC_SEQ_CST) < goals[i])
				usleep(1000);
		dprintf(STDOUT_FILENO, "alive %ld\n", __atomic_load_n(&oddities, __ATOMIC_SEQ_CST));
	} while (getchar() != EOF);
	_exit(0);
}
