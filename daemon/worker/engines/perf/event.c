#include "daemon/worker/engines/perf/event.h"

#include "common/cleanup.h"
#include "common/kernel.h"
#include "common/quantity.h"
#include "daemon/common/perf_event.h"
#include "daemon/worker/engines/perf/record.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

/* The default of kernel.perf_event_mlock_kb: each user has at least this beside RLIMIT_MEMLOCK. */
#define FREE_LOCKED_BYTES (516 * 1024)
/* For /proc and the broker, so that the limit is met here, where it can be named. */
#define SPARE_DESCRIPTORS 16
#define FEWEST_SHARES 6
#define LARGEST_BUDGET (256 << 20)

static uint64_t soft_limit(int resource)
{
	struct rlimit limit = {0};

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

static uint64_t first_budget(const struct job *job)
{
	uint64_t allowed = perf_event_may_lock_freely() ? UINT64_MAX : soft_limit(RLIMIT_MEMLOCK);
	uint64_t affordable = MIN(gate_memory_limit(job->gate) / 4, LARGEST_BUDGET);

	return MIN(allowed, affordable) + FREE_LOCKED_BYTES;
}

/* What is left of the memory that the worker may lock. */
static DEFINE_PART(uint64_t, budget_of, tracer, PART_FROM(uint64_t, first_budget(owner->job)),
		   g_free);

/* Shares fall fast at first: most programs have few threads, and those with many must still fit. */
size_t ring_share(const struct tracer *tracer)
{
	uint64_t threads = g_hash_table_size(tracer->threads);
	uint64_t shares = MAX(FEWEST_SHARES, MIN(threads * threads / 4, 4 * threads));

	return (size_t)1 << (g_bit_storage(MAX(*budget_of(tracer) / shares, PAGE_BYTES)) - 1);
}

static int open_descriptor(struct thread *thread, struct perf_event_attr *wanted, int group,
			   GError **error)
{
	static bool counts_losses = true;
	struct gate *gate = thread->tracer->job->gate;
	int directory = thread->process->directory, fd = -1;

	wanted->read_format = PERF_FORMAT_LOST;
	if (counts_losses)
		fd = gate_open_perf_event(gate, directory, thread->tid, wanted, group, NULL);
	if (fd >= 0)
		return fd;
	/* Linux before 6.0 refuses that format. Any other cause shows again. */
	wanted->read_format = 0;
	fd = gate_open_perf_event(gate, directory, thread->tid, wanted, group, error);
	counts_losses &= fd < 0;
	return fd;
}

static bool open_event(struct event *event, struct thread *thread, struct perf_event_attr wanted,
		       int group, GError **error)
{
	uint64_t descriptors = soft_limit(RLIMIT_NOFILE);

	record_request_basics(&wanted);

	AUTO_CLOSE int fd = open_descriptor(thread, &wanted, group, error);

	if (fd < 0)
		return false;
	if ((uint64_t)fd + SPARE_DESCRIPTORS >= descriptors)
		return fail(error, ERROR_REFUSED,
			    "the perf events of %u threads need more than the limit of "
			    "%" G_GUINT64_FORMAT
			    " open files (RLIMIT_NOFILE); raise it with ulimit -Hn, or "
			    "LimitNOFILE for the system's tracerd",
			    g_hash_table_size(thread->tracer->threads), descriptors);
	*event = (struct event){.fd = g_steal_fd(&fd)};
	perf_event_build(&wanted, &event->attr, NULL);
	ioctl(event->fd, PERF_EVENT_IOC_ID, &event->id);
	return true;
}

static bool fail_to_lock(const struct thread *thread, GError **error)
{
	g_autofree char *limit = format_size(soft_limit(RLIMIT_MEMLOCK));

	return fail(
		error, ERROR_REFUSED,
		"the perf buffers of %u threads need more than the limit of %s of locked memory "
		"(RLIMIT_MEMLOCK); raise it with ulimit -Hl, or raise kernel.perf_event_mlock_kb",
		g_hash_table_size(thread->tracer->threads), limit);
}

bool event_open_with_ring(struct event *event, struct thread *thread, struct perf_event_attr wanted,
			  struct ring_limits limits, GError **error)
{
	uint64_t *budget = budget_of(thread->tracer);

	for (size_t size = MAX(limits.size, PAGE_BYTES); size >= PAGE_BYTES; size /= 2) {
		wanted.sample_stack_user =
			MIN(wanted.sample_stack_user, size / limits.stack_fraction);
		if (!open_event(event, thread, wanted, -1, error))
			return false;
		if (perf_ring_map(&event->ring, event->fd, size)) {
			*budget -= MIN(*budget, perf_ring_cost(size));
			return true;
		}
		close_fd(&event->fd);
		if (errno != EPERM && errno != ENOMEM)
			return fail_errno(error, "cannot map a perf buffer");
		/* The user's other traces and profilers share a part of the allowance. */
		*budget = MIN(*budget, size);
	}
	return fail_to_lock(thread, error);
}

bool event_open_into(struct event *event, struct thread *thread, struct perf_event_attr wanted,
		     const struct event *owner, const struct event *leader, GError **error)
{
	if (!open_event(event, thread, wanted, leader ? leader->fd : -1, error))
		return false;
	if (ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, owner->fd) == 0)
		return true;
	close_fd(&event->fd);
	return fail_errno(error, "cannot share a perf buffer");
}

void event_close(struct event *event, const struct thread *thread)
{
	if (event->ring.page)
		*budget_of(thread->tracer) += perf_ring_cost(event->ring.size);
	perf_ring_unmap(&event->ring);
	close_fd(&event->fd);
	*event = EVENT_CLOSED;
}

void event_enable(const struct event *event)
{
	if (event->fd >= 0)
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void event_disable(const struct event *event)
{
	if (event->fd >= 0)
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct event_counts event_read(const struct event *event)
{
	struct event_counts counts = {0};

	if (event->fd >= 0)
		(void)!read(event->fd, &counts, sizeof(counts));
	return counts;
}
