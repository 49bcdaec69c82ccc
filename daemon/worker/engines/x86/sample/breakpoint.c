#include "daemon/worker/engines/x86/sample/breakpoint.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

static bool open_breakpoint(struct breakpoint *breakpoint, struct perf_buffer *buffer, uint64_t pc)
{
	struct perf_event_attr wanted = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = pc,
		.bp_len = sizeof(long),
		.sample_period = 1,
		.sample_stack_user = breakpoint->stack_size,
		.wakeup_events = 1,
	};
	g_autoptr(GError) error = NULL;

	if (event_open_into(&breakpoint->event, buffer->thread, wanted, &buffer->owner, NULL,
			    &error))
		return true;
	breakpoint->is_refused = true;
	if (error->code == ERROR_REFUSED)
		thread_fail(buffer->thread, g_steal_pointer(&error));
	else if (error->code != ERROR_GONE)
		tracer_warn_once(buffer->thread->tracer,
				 "a thread has no debug register to spare, so its samples fall on "
				 "the instructions after the slow ones, and miss gathers");
	return false;
}

static bool move(struct breakpoint *breakpoint, uint64_t pc)
{
	struct perf_event_attr *attr = &breakpoint->event.attr;

	if (attr->bp_addr == pc)
		return true;
	attr->bp_addr = pc;
	if (ioctl(breakpoint->event.fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, attr) == 0)
		return true;
	attr->bp_addr = 0;
	return false;
}

/*
 * A breakpoint that has used up its hits is never set again: on Linux 7.3 it would trap, but
 * neither report nor count, and so never switch itself off.
 */
static void retire_if_spent(struct breakpoint *breakpoint, struct perf_buffer *buffer)
{
	/* Samples can be lost, so only the kernel's count says how many hits are left. */
	breakpoint->seen = event_read(&breakpoint->event).count;
	if (!breakpoint_is_spent(breakpoint))
		return;
	perf_buffer_close_event(buffer, &breakpoint->event);
	breakpoint->seen = breakpoint->granted = 0;
}

bool breakpoint_set(struct breakpoint *breakpoint, struct perf_buffer *buffer, uint64_t pc)
{
	retire_if_spent(breakpoint, buffer);
	if (breakpoint->is_refused ||
	    (breakpoint->event.fd < 0 && !open_breakpoint(breakpoint, buffer, pc)) ||
	    !move(breakpoint, pc))
		return false;

	/* A refresh adds to the hits that are left. */
	unsigned more = breakpoint->max_hits - (breakpoint->granted - breakpoint->seen);

	breakpoint->granted += more;
	breakpoint->set_at_ns = clock_read().raw_ns;
	breakpoint->is_set = ioctl(breakpoint->event.fd, PERF_EVENT_IOC_REFRESH, more) == 0;
	return breakpoint->is_set;
}

void breakpoint_clear(struct breakpoint *breakpoint)
{
	if (breakpoint->is_set)
		event_disable(&breakpoint->event);
	breakpoint->is_set = false;
}

bool breakpoint_claims(struct breakpoint *breakpoint, const struct perf_sample *sample)
{
	if (breakpoint->event.fd < 0 || sample->id != breakpoint->event.id)
		return false;
	/* Those from before were in the count that was read then. */
	breakpoint->seen += sample->time_ns > breakpoint->set_at_ns;
	return true;
}
