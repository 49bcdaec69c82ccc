#include "daemon/common/perf_event.h"

#include "common/proc/status.h"
#include "daemon/common/pmu.h"
#include "proto/block.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No physical addresses, raw records, call chains, branch stacks or kernel registers. */
#define SAMPLE_FIELDS                                                                              \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_REGS_USER |   \
	 PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)

#define MIN_PERIOD (1000000000 / MAX_SAMPLE_FREQUENCY)

static bool is_timer(const struct perf_event_attr *event)
{
	if (event->type == PERF_TYPE_HARDWARE)
		return event->config == PERF_COUNT_HW_CPU_CYCLES ||
		       event->config == PERF_COUNT_HW_INSTRUCTIONS;
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_TASK_CLOCK ||
						     event->config == PERF_COUNT_SW_CPU_CLOCK);
}

static bool is_known(const struct perf_event_attr *event)
{
	if (event->type == PERF_TYPE_BREAKPOINT)
		return event->config == 0;
	return is_timer(event) ||
	       ((event->freq || !event->sample_period) && pmu_has_event(pmu_of_host(), event)) ||
	       (event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_PAGE_FAULTS ||
						      event->config == PERF_COUNT_SW_DUMMY));
}

static bool is_too_frequent(const struct perf_event_attr *event)
{
	if (event->freq)
		return event->sample_freq > MAX_SAMPLE_FREQUENCY;
	return is_timer(event) && event->sample_period && event->sample_period < MIN_PERIOD;
}

static void copy_harmless_members(const struct perf_event_attr *wanted,
				  struct perf_event_attr *event)
{
	memset(event, 0, sizeof(*event));
	event->type = wanted->type;
	event->config = wanted->config;
	event->freq = wanted->freq;
	event->sample_period = wanted->sample_period;
	event->sample_type = wanted->sample_type & SAMPLE_FIELDS;
	event->sample_regs_user = wanted->sample_regs_user;
	event->sample_stack_user = wanted->sample_stack_user;
	event->sample_id_all = wanted->sample_id_all;
	event->read_format = wanted->read_format & ~(uint64_t)PERF_FORMAT_GROUP;
	event->precise_ip = wanted->precise_ip;
	event->mmap = wanted->mmap;
	event->mmap2 = wanted->mmap2;
	event->mmap_data = wanted->mmap_data;
	event->comm = wanted->comm;
	event->comm_exec = wanted->comm_exec;
	event->task = wanted->task;
	event->use_clockid = wanted->use_clockid;
	event->clockid = wanted->clockid;
	event->watermark = wanted->watermark;
	event->wakeup_events = wanted->wakeup_events;
	if (wanted->type == PERF_TYPE_BREAKPOINT) {
		event->bp_type = wanted->bp_type;
		event->bp_addr = wanted->bp_addr;
		event->bp_len = wanted->bp_len;
	} else if (pmu_has_event(pmu_of_host(), wanted)) {
		event->config1 = wanted->config1;
		event->config2 = wanted->config2;
	}
}

static void set_fixed_members(struct perf_event_attr *event)
{
	event->size = sizeof(*event);
	event->disabled = true;
	event->exclude_kernel = true;
	event->exclude_hv = true;
}

bool perf_event_build(const struct perf_event_attr *wanted, struct perf_event_attr *event,
		      GError **error)
{
	struct perf_event_attr whole;

	memcpy(&whole, wanted, sizeof(whole));
	set_fixed_members(&whole);
	copy_harmless_members(wanted, event);
	set_fixed_members(event);
	errno = EINVAL;
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the ABI has no padding. */
	if (!is_known(event) || memcmp(event, &whole, sizeof(whole)) != 0)
		return fail(error, ERROR_REFUSED, "tracerd opens no such perf event");
	if (is_too_frequent(event))
		return fail(error, ERROR_REFUSED, "the sampling frequency can be at most %d Hz",
			    MAX_SAMPLE_FREQUENCY);
	if (event->bp_addr >= USER_SPACE_END)
		return fail(error, ERROR_REFUSED,
			    "%#llx is a kernel address; only the process's own can be watched",
			    event->bp_addr);
	return true;
}

bool perf_event_may_lock_freely(void)
{
	struct task_status status;

	return task_status_of(getpid(), &status, NULL) &&
	       status.effective_capabilities & CAPABILITY(CAP_IPC_LOCK);
}

int perf_event_open_thread(const struct rights *rights, const struct perf_event_attr *event,
			   pid_t tid, int group)
{
	/* -1 would mean every task, and 0 the caller. */
	if (tid <= 0) {
		errno = ESRCH;
		return -1;
	}
	rights_borrow_real_uid(rights);

	int fd = syscall(SYS_perf_event_open, event, tid, -1, group, PERF_FLAG_FD_CLOEXEC);

	rights_return_real_uid(rights);
	return fd;
}
