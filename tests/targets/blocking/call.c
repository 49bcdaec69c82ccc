/* What rows build their calls from. */
#include "call.h"

#include <linux/futex.h>
#include <sys/prctl.h>

#define HOUR_MS 3600000

int timeout_ms = 500;
pid_t caller_pid;
atomic_bool trickling;

void set_syscall(struct call *call, long number, const long arguments[6])
{
	call->number = number;
	memcpy(call->arguments, arguments, sizeof(call->arguments));
}

void *lend(struct call *call, size_t size)
{
	void *start = call->memory + call->lent;

	/* The gap shows a write past the end. */
	call->lent += (size + 31) & ~15UL;
	CHECK(call->lent <= sizeof(call->memory));
	return start;
}

void *lend_copy(struct call *call, const void *value, size_t size)
{
	return memcpy(lend(call, size), value, size);
}

/* Capital letters, which a terminal passes as they are, in an order with no short period. */
void fill_pattern(void *start, size_t offset, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)start)[i] = 'A' + ((uint32_t)(offset + i) * 2654435761U >> 28);
}

uint64_t add_to_sum(uint64_t sum, const void *start, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum = sum * 33 + ((const uint8_t *)start)[i];
	return sum;
}

void nap(void)
{
	usleep(5000);
}

long milliseconds(const struct call *call)
{
	return call->limit == FOREVER ? -1 : call->limit == DISTANT ? HOUR_MS : timeout_ms;
}

struct timespec duration(const struct call *call)
{
	return (struct timespec){milliseconds(call) / 1000, milliseconds(call) % 1000 * 1000000};
}

long relative(struct call *call)
{
	struct timespec time = duration(call);

	return call->limit == FOREVER ? 0 : (long)lend_copy(call, &time, sizeof(time));
}

/* The kernel writes back what is left, which is the same in every run only if it is nothing. */
long counted_down(struct call *call)
{
	call->time = duration(call);
	return call->limit == DISTANT ? (long)&call->time : relative(call);
}

static void set_deadline(struct call *call, clockid_t clock)
{
	CHECK(clock_gettime(clock, &call->time) == 0);

	long nanoseconds = call->time.tv_nsec + milliseconds(call) * 1000000;

	call->time.tv_sec += nanoseconds / 1000000000;
	call->time.tv_nsec = nanoseconds % 1000000000;
}

static void set_monotonic_deadline(struct call *call)
{
	set_deadline(call, CLOCK_MONOTONIC);
}

static void set_real_deadline(struct call *call)
{
	set_deadline(call, CLOCK_REALTIME);
}

long absolute(struct call *call, clockid_t clock)
{
	if (call->limit == FOREVER)
		return 0;
	call->before = clock == CLOCK_REALTIME ? set_real_deadline : set_monotonic_deadline;
	return (long)&call->time;
}

void limit_socket(const struct call *call, int socket)
{
	struct timeval time = {duration(call).tv_sec, duration(call).tv_nsec / 1000};

	if (call->limit == FOREVER)
		return;
	CHECK(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)) == 0);
	CHECK(setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)) == 0);
}

/* The other threads block SIGCHLD, so it would be queued, and wake a call that lets it in. */
long passing_mask(struct call *call)
{
	return LEND(call, uint64_t, 1UL << (SIGHUP - 1) | 1UL << (SIGCHLD - 1));
}

void interrupt(struct call *call)
{
	CHECK(tgkill(caller_pid, call->tid, HANDLED_SIGNAL) == 0);
}

static void end_child(struct call *call)
{
	CHECK(kill(call->other, AWAITED_SIGNAL) == 0);
}

pid_t start_child(struct call *call, int *lock)
{
	uint64_t awaited = 1UL << (AWAITED_SIGNAL - 1);
	pid_t child = fork();

	CHECK(child >= 0);
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == caller_pid &&
		       syscall(SYS_rt_sigtimedwait, &awaited, NULL, NULL, sizeof(awaited)) < 0)
			;
		if (lock)
			syscall(SYS_futex, lock, FUTEX_UNLOCK_PI);
		_exit(7);
	}
	call->release = end_child;
	return call->other = child;
}
