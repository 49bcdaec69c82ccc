/* Calls that wait for a descriptor, a signal, a child or the clock. */
#include "call.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#define AWAITED_SET LEND(call, uint64_t, 1UL << (AWAITED_SIGNAL - 1))
#define POLLED LEND(call, struct pollfd, call->own, POLLIN, 0), 1
#define EVENTS (long)lend(call, 2 * sizeof(struct epoll_event)), 2
#define READ(size) SYS_read, call->own, (long)lend(call, size), size

static void count_up(struct call *call)
{
	CHECK(eventfd_write(call->other, 1) == 0);
}

static void open_counter(struct call *call)
{
	call->own = call->other = eventfd(0, 0);
	call->release = count_up;
}

static void count_down(struct call *call)
{
	CHECK(eventfd_read(call->other, &(eventfd_t){0}) == 0);
}

static void open_full_counter(struct call *call)
{
	open_counter(call);
	CHECK(eventfd_write(call->own, UINT64_MAX - 1) == 0);
	call->release = count_down;
}

static void open_epoll(struct call *call)
{
	open_counter(call);
	call->own = epoll_create1(0);
	CHECK(epoll_ctl(call->own, EPOLL_CTL_ADD, call->other,
			&(struct epoll_event){EPOLLIN, {.u64 = 77}}) == 0);
}

static long lend_set(struct call *call)
{
	uint64_t *set = lend(call, call->own / 8 + 8);

	set[call->own / 64] = 1UL << call->own % 64;
	return (long)set;
}

static long counted_down_microseconds(struct call *call)
{
	struct timespec *time = (struct timespec *)counted_down(call);

	if (time)
		time->tv_nsec /= 1000;
	return (long)time;
}

static long lend_mask_and_size(struct call *call)
{
	long pair[] = {passing_mask(call), 8};

	return (long)lend_copy(call, pair, sizeof(pair));
}

DEFINE_CALL(poll, open_counter(call), SYS_poll, POLLED, milliseconds(call))
DEFINE_CALL(ppoll, open_counter(call), SYS_ppoll, POLLED, counted_down(call), passing_mask(call), 8)
DEFINE_CALL(select, open_counter(call), SYS_select, call->own + 1, lend_set(call), 0, 0,
	    counted_down_microseconds(call))
DEFINE_CALL(pselect6, open_counter(call), SYS_pselect6, call->own + 1, lend_set(call), 0, 0,
	    counted_down(call), lend_mask_and_size(call))
DEFINE_CALL(epoll_wait, open_epoll(call), SYS_epoll_wait, call->own, EVENTS, milliseconds(call))
DEFINE_CALL(epoll_pwait, open_epoll(call), SYS_epoll_pwait, call->own, EVENTS, milliseconds(call),
	    passing_mask(call), 8)
DEFINE_CALL(epoll_pwait2, open_epoll(call), SYS_epoll_pwait2, call->own, EVENTS, relative(call),
	    passing_mask(call), 8)
DEFINE_CALL(read_eventfd, open_counter(call), READ(8))
DEFINE_CALL(write_eventfd, open_full_counter(call), SYS_write, call->own, LEND(call, uint64_t, 1),
	    8)

static void start_timer(struct call *call)
{
	struct itimerspec timer = {.it_value = {0, 1}};

	if (call->limit == EXPIRES)
		timer.it_value = duration(call);
	CHECK(timerfd_settime(call->own, 0, &timer, NULL) == 0);
}

static void open_timer(struct call *call)
{
	call->own = timerfd_create(CLOCK_MONOTONIC, 0);
	*(call->limit == EXPIRES ? &call->before : &call->release) = start_timer;
}

static void touch_file(struct call *call)
{
	CHECK(fchmod(call->other, 0600) == 0);
}

static void remove_file(struct call *call)
{
	CHECK(unlink(call->scratch) == 0);
}

static void watch_file(struct call *call)
{
	char path[] = "watched-XXXXXX";

	call->other = mkstemp(path);
	call->own = inotify_init();
	call->release = touch_file;
	if (call->own < 0 || inotify_add_watch(call->own, path, IN_ATTRIB) < 0)
		call->lacking = "no inotify instance";
	snprintf(call->scratch, sizeof(call->scratch), "%s", path);
	call->remove = remove_file;
}

/* With no sender's id in it, the signal is the same in every run. */
static void queue_signal(struct call *call)
{
	siginfo_t info = {.si_signo = AWAITED_SIGNAL, .si_code = SI_QUEUE};

	info.si_value.sival_int = 77;
	CHECK(syscall(SYS_rt_tgsigqueueinfo, caller_pid, call->tid, AWAITED_SIGNAL, &info) == 0);
}

static void open_signalfd(struct call *call)
{
	call->own = syscall(SYS_signalfd4, -1, AWAITED_SET, 8, 0);
	call->release = queue_signal;
}

DEFINE_CALL(read_timerfd, open_timer(call), READ(8))
DEFINE_CALL(read_inotify, watch_file(call), READ(256))
DEFINE_CALL(read_signalfd, open_signalfd(call), READ(sizeof(struct signalfd_siginfo)))
DEFINE_CALL(sigtimedwait, call->release = queue_signal, SYS_rt_sigtimedwait, AWAITED_SET,
	    (long)lend(call, sizeof(siginfo_t)), relative(call), 8)

#define UNTIL_SIGNAL call->release = interrupt

DEFINE_CALL(pause, UNTIL_SIGNAL, SYS_pause, 0)
DEFINE_CALL(sigsuspend, UNTIL_SIGNAL, SYS_rt_sigsuspend, passing_mask(call), 8)
DEFINE_CALL(nanosleep, UNTIL_SIGNAL, SYS_nanosleep, relative(call))
/* A sleep that runs its course leaves the place for the remainder alone. */
DEFINE_CALL(nanosleep_remainder, long time = relative(call), SYS_nanosleep, time, time)
DEFINE_CALL(clock_nanosleep, UNTIL_SIGNAL, SYS_clock_nanosleep, CLOCK_REALTIME, 0, relative(call))
DEFINE_CALL(clock_nanosleep_until, UNTIL_SIGNAL, SYS_clock_nanosleep, CLOCK_MONOTONIC,
	    TIMER_ABSTIME, absolute(call, CLOCK_MONOTONIC))
DEFINE_CALL(wait4, call->result_is_id = true, SYS_wait4, start_child(call, NULL),
	    LEND(call, int, -1))

static void by_waitid(struct call *call)
{
	siginfo_t *info = lend(call, sizeof(*info));

	call->id = &info->si_pid;
	SYSCALL(call, SYS_waitid, P_PID, start_child(call, NULL), (long)info, WEXITED);
}

const struct row wait_rows[] = {
	ROW(poll, ANY_LIMIT, 0),
	ROW(ppoll, ANY_LIMIT, 0),
	ROW(select, ANY_LIMIT, 0),
	ROW(pselect6, ANY_LIMIT, 0),
	ROW(epoll_wait, ANY_LIMIT, 0),
	ROW(epoll_pwait, ANY_LIMIT, 0),
	ROW(epoll_pwait2, ANY_LIMIT, 0),
	ROW(read_eventfd, FOREVER, 0),
	ROW(write_eventfd, FOREVER, 0),
	ROW(read_timerfd, FOREVER | EXPIRES, 0),
	ROW(read_inotify, FOREVER, 0),
	ROW(read_signalfd, FOREVER, 0),
	ROW(sigtimedwait, ANY_LIMIT, 0),
	ROW(pause, FOREVER, 0),
	ROW(sigsuspend, FOREVER, 0),
	ROW(nanosleep, DISTANT | EXPIRES, 0),
	ROW(nanosleep_remainder, EXPIRES, 0),
	ROW(clock_nanosleep, DISTANT | EXPIRES, 0),
	ROW(clock_nanosleep_until, DISTANT | EXPIRES, 0),
	ROW(wait4, FOREVER, 0),
	ROW(waitid, FOREVER, 0),
	{0},
};
