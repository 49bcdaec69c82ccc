/* Records what the numa report needs: CPU affinity, memory policy and page placement. */
#include "common/cleanup.h"
#include "common/id_list.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/pages/placement.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* The longest that a scan may hold up the target. What it does not reach stays unknown. */
#define ATTACH_BUDGET_US 20000
#define CALL_BUDGET_US 200000
#define EXIT_BUDGET_US 10000000
/* The periodic sweep goes in slices, and takes a twentieth of the time at most. */
#define SLICE_BUDGET_US 5000
#define SLICE_INTERVAL_US 100000
#define REST_FACTOR 20

struct locality {
	uint64_t cursor; /* of the sweep */
	int64_t next_slice_us;
	bool has_begun, first_sweep, finished;
};

static bool is_wanted(const struct request *request)
{
	const json_t *topology = json_object_get(request->header, "topology");

	return request->mode != MODE_FAULTS &&
	       json_array_size(json_object_get(topology, "nodes")) > 1;
}

static DEFINE_PLAIN_PART(struct locality, locality_of, space);
/* As the trace has it last. */
static DEFINE_PART(GByteArray, affinity_of, thread, g_byte_array_new(), g_byte_array_unref);

/* Whether the thread may be looked at, and has a stream to record in. */
static bool is_usable(const struct thread *thread)
{
	return thread->started && !thread->process->forbidden &&
	       locality_of(thread->space)->has_begun;
}

static void record_affinities(struct thread *via, bool all)
{
	uint8_t mask[CPU_MASK_BYTES];

	FOR_EACH_THREAD (thread, via->space) {
		if ((!all && thread != via) || !is_usable(thread))
			continue;

		long size = syscall(SYS_sched_getaffinity, thread->tid, sizeof(mask), mask);
		GByteArray *known = affinity_of(thread);

		if (size <= 0 || (known->len == size && memcmp(known->data, mask, size) == 0))
			continue;
		g_byte_array_append(g_byte_array_set_size(known, 0), mask, size);
		recorder_stamp(recorder_of(via));
		stream_event(recorder_of(via)->stream, TRACERD_AFFINITY, &(uint64_t){thread->tid},
			     1, mask, size);
	}
}

static void record_policy(struct thread *thread, uint64_t mode, uint64_t start, uint64_t length,
			  const uint8_t *nodes, size_t size)
{
	const uint64_t fields[] = {(uint32_t)mode & ~MPOL_MODE_FLAGS, start, length};

	stream_event(recorder_of(thread)->stream, TRACERD_MEMORY_POLICY, fields,
		     G_N_ELEMENTS(fields), nodes, size);
}

/* The kernel reads one bit fewer than the call's maxnode. */
static void record_policy_call(struct thread *thread, uint64_t mode, uint64_t start,
			       uint64_t length, uint64_t mask, uint64_t maxnode)
{
	uint8_t nodes[CPU_MASK_BYTES];
	uint64_t bits = mask && maxnode ? MIN(maxnode - 1, 8 * sizeof(nodes)) : 0;
	size_t size = space_read(thread->space, mask, nodes, (bits + 7) / 8);

	if (size > bits / 8)
		nodes[size - 1] &= (1U << bits % 8) - 1;
	record_policy(thread, mode, start, length, nodes, size);
}

/*
 * No call gives another thread's policy, but numa_maps shows it for each mapping that has none of
 * its own, as in "400000 interleave=static:0-3 file=...". The kernel walks the pages of as many
 * mappings as it takes to fill a read, so this one is short.
 */
static void record_inherited_policy(struct thread *thread)
{
	/* By number. A later name wins, since "prefer" begins another. */
	static const char *const modes[] = {"default",
					    "prefer",
					    "bind",
					    "interleave",
					    "local",
					    "prefer (many)",
					    "weighted interleave"};
	AUTO_CLOSE int fd = procfs_open_descriptor(thread, "numa_maps", O_RDONLY);
	uint8_t nodes[CPU_MASK_BYTES] = {0};
	char text[128] = "", list[sizeof(text)] = "";
	size_t mode = G_N_ELEMENTS(modes) - 1, size = 0;
	const char *policy = read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, ' ') : NULL;

	while (policy && mode && !g_str_has_prefix(policy + 1, modes[mode]))
		mode--;
	if (!policy || mode == MPOL_DEFAULT)
		return;
	policy += 1 + strlen(modes[mode]);
	policy += strcspn(policy, ": \n");
	if (*policy == ':')
		memcpy(list, policy + 1, strcspn(policy + 1, " \n"));

	g_autoptr(GArray) ids = id_list_parse(list, NULL);

	for (size_t i = 0; ids && i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);

		if (id / 8 < sizeof(nodes)) {
			nodes[id / 8] |= 1U << id % 8;
			size = id / 8 + 1;
		}
	}
	record_policy(thread, mode, 0, 0, nodes, size);
}

/* Until the first sweep is through, a write above the cursor may not be a first touch. */
static void sweep(struct thread *thread, int64_t budget_us)
{
	struct locality *locality = locality_of(thread->space);
	int64_t started = g_get_monotonic_time();

	/* The rest after a slice pays for that too. */
	placement_allow_asking(thread->space);
	locality->cursor = placement_scan(thread, locality->cursor, USER_ADDRESS_END, budget_us);
	if (locality->first_sweep)
		STREAM_EVENT(recorder_of(thread)->stream, TRACERD_PLACEMENT, locality->cursor,
			     USER_ADDRESS_END - locality->cursor, TRACERD_NODE_NOT_ASKED);
	if (locality->cursor == USER_ADDRESS_END) {
		locality->cursor = 0;
		locality->first_sweep = false;
	}
	locality->next_slice_us =
		started + MAX(SLICE_INTERVAL_US, (g_get_monotonic_time() - started) * REST_FACTOR);
}

static void start(const struct notice *n)
{
	struct thread *thread = n->thread;
	struct locality *locality = locality_of(thread->space);

	if (!locality->has_begun) {
		locality->has_begun = true;
		/* A new image has next to nothing in memory yet. */
		locality->first_sweep = thread->creator || !(n->tracer->job->request->launched ||
							     thread->tid_before_exec);
		sweep(thread, ATTACH_BUDGET_US);
	}
	record_affinities(thread, false);
	if (!thread->creator)
		record_inherited_policy(thread);
}

static void scan(struct thread *thread, uint64_t start, uint64_t length)
{
	if (start < USER_ADDRESS_END)
		placement_scan(thread, start, start + MIN(length, USER_ADDRESS_END),
			       CALL_BUDGET_US);
}

static void leave(const struct notice *n)
{
	struct thread *thread = n->thread;
	bool exiting = thread->stop == STOP_DYING;
	struct locality *locality = locality_of(thread->space);

	if (!is_usable(thread))
		return;

	/* The threads that exit_group kills need not stop again. */
	unsigned leaving = thread->call.number == SYS_exit_group ? thread->process->threads : 1;

	if (locality->finished || (exiting && thread->space->threads.length > leaving))
		return;
	locality->finished = true;
	placement_allow_asking(thread->space);
	placement_scan(thread, 0, USER_ADDRESS_END, exiting ? EXIT_BUDGET_US : CALL_BUDGET_US);
}

/* The span of the addresses that a call of move_pages lists. */
static void scan_listed_pages(struct thread *thread, uint64_t list, uint64_t count)
{
	uint64_t pages[512], low = UINT64_MAX, high = 0;
	size_t got = 1;

	for (uint64_t done = 0; got && done < MIN(count, UINT32_C(1) << 22); done += got) {
		got = space_read(thread->space, list + done * sizeof(*pages), pages,
				 MIN(count - done, G_N_ELEMENTS(pages)) * sizeof(*pages)) /
		      sizeof(*pages);
		for (size_t i = 0; i < got; i++) {
			low = MIN(low, pages[i]);
			high = MAX(high, pages[i]);
		}
	}
	scan(thread, low, high - low + 1);
}

/* These are scanned before and after. */
static void scan_around_migration(struct thread *thread, const uint64_t *a)
{
	if (thread->call.number == SYS_move_pages && a[3])
		scan_listed_pages(thread, a[2], a[1]);
	else if (thread->call.number == SYS_migrate_pages)
		scan(thread, 0, USER_ADDRESS_END);
	else if (thread->call.number == SYS_mbind && a[5] & (MPOL_MF_MOVE | MPOL_MF_MOVE_ALL))
		scan(thread, a[0], a[1]);
}

/* The bytes, from the call's first argument, whose pages it takes away or moves. */
static uint64_t discarded_length(const struct thread *thread, const uint64_t *a)
{
	uint64_t heap_end = thread->space->maps.heap_end;

	switch (thread->call.number) {
	case SYS_munmap:
	case SYS_mremap:
		return a[1];
	case SYS_mmap:
		return a[3] & MAP_FIXED ? a[1] : 0;
	case SYS_madvise:
		return a[2] == MADV_DONTNEED || a[2] == MADV_FREE || a[2] == MADV_REMOVE ? a[1] : 0;
	case SYS_brk:
		return a[0] && a[0] < heap_end ? heap_end - a[0] : 0;
	default:
		return 0;
	}
}

static void before_call(const struct notice *n)
{
	struct thread *thread = n->thread;
	const uint64_t *a = thread->call.arguments;

	if (!is_usable(thread))
		return;
	if (discarded_length(thread, a))
		scan(thread, a[0], discarded_length(thread, a));
	else if (n->flags & EFFECT_NEW_PROGRAM)
		scan(thread, 0, USER_ADDRESS_END);
	else
		scan_around_migration(thread, a);
}

static void after_call(const struct notice *n)
{
	struct thread *thread = n->thread;
	const uint64_t *a = thread->call.arguments;
	uint64_t number = thread->call.number, result = n->result;

	if (!is_usable(thread) || (int64_t)result < 0)
		return;
	if (discarded_length(thread, a))
		placement_forget(thread->space, a[0], a[0] + discarded_length(thread, a));
	if (number == SYS_mremap)
		placement_forget(thread->space, result, result + a[2]);
	/* Its pid argument may be of another namespace, so any thread may be meant. */
	else if (number == SYS_sched_setaffinity)
		record_affinities(thread, (pid_t)a[0] && (pid_t)a[0] != thread->tid);
	else if (number == SYS_set_mempolicy)
		record_policy_call(thread, a[0], 0, 0, a[1], a[2]);
	else if (number == SYS_mbind && a[1])
		record_policy_call(thread, a[2], a[0], page_up(a[1]), a[3], a[4]);
	scan_around_migration(thread, a);
}

static bool is_due(const struct thread *thread)
{
	return is_usable(thread) &&
	       g_get_monotonic_time() >= locality_of(thread->space)->next_slice_us;
}

static void work(const struct notice *n)
{
	if (!is_due(n->thread))
		return;
	/* Another program may have pinned the threads. */
	record_affinities(n->thread, true);
	sweep(n->thread, SLICE_BUDGET_US);
}

/* The work needs a native thread's stream. If a space has none, one is interrupted. */
static void poll_spaces(const struct notice *n)
{
	FOR_EACH_SPACE (space, n->tracer) {
		struct thread *chosen = NULL;

		FOR_EACH_THREAD (thread, space)
			if (is_usable(thread) && (!chosen || chosen->in_engine))
				chosen = thread;
		if (chosen && !chosen->in_engine)
			work(&(struct notice){.thread = chosen});
		else if (chosen && !chosen->interrupted && is_due(chosen))
			thread_interrupt(chosen);
	}
}

const struct observer numa_observer = {
	.is_wanted = is_wanted,
	.syscalls = EFFECT_MAPPINGS | EFFECT_PLACEMENT | EFFECT_NEW_PROGRAM,
	.on[ON_ADOPT] = start,
	.on[ON_CALL] = before_call,
	.on[ON_RETURN] = after_call,
	.on[ON_RESUME] = work,
	.on[ON_POLL] = poll_spaces,
	.on[ON_LEAVE] = leave,
};
