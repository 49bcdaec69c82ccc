#include "daemon/worker/ptrace/calls/time_left.h"

#include "daemon/worker/ptrace/state/procfs.h"

#include <string.h>
#include <sys/syscall.h>

struct time_left {
	uint64_t address; /* or 0 */
	struct timespec original, stored;
	bool is_hidden;
};

static DEFINE_PLAIN_PART(struct time_left, time_left_of, thread);

/* After an earlier stop, only the kernel's name for the place tells which call it is. */
static uint64_t restarted_sleep(const struct thread *thread, uint64_t first_argument)
{
	g_autofree char *place = procfs_read_text(thread, "wchan");

	if (!strstr(place, "nanosleep"))
		return SYS_restart_syscall;
	return first_argument <= CLOCK_TAI ? SYS_clock_nanosleep : SYS_nanosleep;
}

bool time_left_note(struct thread *thread, uint64_t number,
		    const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	struct time_left *left = time_left_of(thread);

	if (number == SYS_restart_syscall)
		number = restarted_sleep(thread, arguments[0]);

	unsigned argument = syscall_traits(number)->time_left_argument;

	left->address = argument ? arguments[argument] : 0;
	left->is_hidden = false;
	if (left->address && !SPACE_GET(thread->space, left->address, &left->original))
		left->address = 0;
	return left->address;
}

void time_left_forget(struct thread *thread)
{
	time_left_of(thread)->address = 0;
}

void time_left_rearm(struct thread *thread)
{
	time_left_of(thread)->is_hidden = false;
}

void time_left_hide(struct thread *thread, bool hides)
{
	struct time_left *left = time_left_of(thread);

	if (!left->address || left->is_hidden == hides ||
	    (int64_t)RESULT_OF(thread->regs) != -ERESTART_RESTARTBLOCK)
		return;
	if (hides)
		space_read(thread->space, left->address, &left->stored, sizeof(left->stored));
	space_write(thread->space, left->address, hides ? &left->original : &left->stored,
		    sizeof(left->stored));
	left->is_hidden = hides;
}

void time_left_catch_up(struct thread *thread)
{
	struct call *call = &thread->call;
	unsigned argument = syscall_traits(call->number)->countdown_argument;
	int64_t ticks_per_us = call->number == SYS_select ? 1 : 1000, now = g_get_monotonic_time();
	struct {
		int64_t seconds, ticks;
	} left;

	if (!argument || call->is_compat || !call->arguments[argument] ||
	    (int64_t)RESULT_OF(thread->regs) != -ERESTARTNOHAND ||
	    !SPACE_GET(thread->space, call->arguments[argument], &left) ||
	    (uint64_t)left.seconds > INT32_MAX ||
	    (uint64_t)left.ticks >= (uint64_t)(G_USEC_PER_SEC * ticks_per_us))
		return;

	/* Rounded up, so that the call never ends early. */
	int64_t end = now + left.seconds * G_USEC_PER_SEC + left.ticks / ticks_per_us + 2;

	if (!call->countdown_end_us)
		call->countdown_end_us = end;
	if (end <= call->countdown_end_us + 2)
		return;

	int64_t rest = MAX(call->countdown_end_us - now, 0);

	left.seconds = rest / G_USEC_PER_SEC;
	left.ticks = rest % G_USEC_PER_SEC * ticks_per_us;
	space_write(thread->space, call->arguments[argument], &left, sizeof(left));
}
