#include "daemon/engines/sample/snare.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

static bool open_snare(struct snare *snare, struct tap *tap, uint64_t pc)
{
	struct perf_event_attr wanted = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = pc,
		.bp_len = sizeof(long),
		.sample_period = 1,
		.sample_stack_user = snare->stack_size,
		.wakeup_events = 1,
	};
	g_autoptr(GError) error = NULL;

	if (event_open_into(&snare->event, tap->thread, wanted, &tap->owner, &error))
		return true;
	snare->is_refused = true;
	if (error->code == ERROR_REFUSED)
		thread_give_up(tap->thread, g_steal_pointer(&error));
	else if (error->code != ERROR_GONE)
		tracer_warn_once(tap->thread->tracer,
				 "a thread has no debug register to spare, so its samples fall on "
				 "the instructions after the slow ones, and miss gathers");
	return false;
}

static bool move(struct snare *snare, uint64_t pc)
{
	struct perf_event_attr *attr = &snare->event.attr;

	if (attr->bp_addr == pc)
		return true;
	attr->bp_addr = pc;
	if (ioctl(snare->event.fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, attr) == 0)
		return true;
	attr->bp_addr = 0;
	return false;
}

/*
 * A breakpoint that has used up its hits is never set again: on Linux 7.3 it would trap, but
 * neither report nor count, and so never switch itself off.
 */
static void retire_if_spent(struct snare *snare, struct tap *tap)
{
	/* Samples can be lost, so only the kernel's count says how many hits are left. */
	snare->seen = event_read(&snare->event).count;
	if (!snare_is_spent(snare))
		return;
	tap_close_event(tap, &snare->event);
	snare->seen = snare->granted = 0;
}

bool snare_set(struct snare *snare, struct tap *tap, uint64_t pc)
{
	retire_if_spent(snare, tap);
	if (snare->is_refused || (snare->event.fd < 0 && !open_snare(snare, tap, pc)) ||
	    !move(snare, pc))
		return false;

	/* A refresh adds to the hits that are left. */
	unsigned more = snare->max_hits - (snare->granted - snare->seen);

	snare->granted += more;
	snare->set_at_ns = clock_read().raw_ns;
	snare->is_set = ioctl(snare->event.fd, PERF_EVENT_IOC_REFRESH, more) == 0;
	return snare->is_set;
}

void snare_clear(struct snare *snare)
{
	if (snare->is_set)
		event_disable(&snare->event);
	snare->is_set = false;
}

bool snare_claims(struct snare *snare, const struct perf_sample *sample)
{
	if (snare->event.fd < 0 || sample->id != snare->event.id)
		return false;
	/* Those from before were in the count that was read then. */
	snare->seen += sample->time_ns > snare->set_at_ns;
	return true;
}
