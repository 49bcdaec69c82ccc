#include "daemon/target/spaces.h"

#include "common/cleanup.h"
#include "daemon/target/allocation_stops.h"
#include "daemon/target/locality.h"
#include "daemon/target/procfs.h"
#include "daemon/target/sleepers.h"
#include "daemon/target/tasks.h"

#include <fcntl.h>

const struct engine_ops idle_ops = {.name = "idle"};

struct space *space_new(const struct thread *first)
{
	struct tracer *tracer = first->tracer;
	struct space *space = g_new0(struct space, 1);

	space->tracer = tracer;
	space->id = tracer->next_space++;
	space->memory = space->memory_writer = -1;
	space->ops =
		first->process->launching || first->process->unwanted ? &idle_ops : tracer->ops;
	space->syscall_sites = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	space->function_entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	space->hooks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	maps_init(&space->maps);
	watches_init(&space->watches);
	g_ptr_array_add(tracer->spaces, space);
	return space;
}

static void space_free(struct space *space)
{
	space_close(space);
	g_ptr_array_remove_fast(space->tracer->spaces, space);
	g_hash_table_unref(space->syscall_sites);
	g_hash_table_unref(space->function_entries);
	g_hash_table_unref(space->hooks);
	locality_free(space->locality);
	maps_clear(&space->maps);
	watches_clear(&space->watches);
	close_fd(&space->memory);
	g_free(space);
}

void space_add_thread(struct space *space, struct thread *thread)
{
	thread->space = space;
	thread->in_space.data = thread;
	g_queue_push_tail_link(&space->threads, &thread->in_space);
	if (space->threads.length > 1)
		space->was_shared = true;
}

void space_remove_thread(struct thread *thread)
{
	g_queue_unlink(&thread->space->threads, &thread->in_space);
	if (g_queue_is_empty(&thread->space->threads))
		space_free(thread->space);
}

void space_look_into(struct thread *thread)
{
	struct space *space = thread->space;

	if (space->memory >= 0)
		return;
	/* The descriptor stays with the address space, whatever becomes of this thread. */
	space->memory = procfs_open_descriptor(thread, "mem", O_RDWR);
	maps_refresh(thread, 0, USER_ADDRESS_END);
}

size_t space_read(const struct space *space, uint64_t address, void *out, size_t size)
{
	ssize_t done = pread(space->memory, out, size, (off_t)address);

	return MAX(done, 0);
}

size_t space_write(const struct space *space, uint64_t address, const void *bytes, size_t size)
{
	ssize_t done = pwrite(space->memory, bytes, size, (off_t)address);

	return MAX(done, 0);
}

bool space_is_untouched(const struct thread *thread, uint64_t address)
{
	const uint64_t present_or_swapped = UINT64_C(3) << 62;
	const struct region *region = maps_find(&thread->space->maps, address);
	uint64_t entry = 0;

	if (!region || region->mapping.inode)
		return false;

	AUTO_CLOSE int fd = procfs_open_descriptor(thread, "pagemap", O_RDONLY);

	return pread(fd, &entry, sizeof(entry), (off_t)(address / PAGE_BYTES * sizeof(entry))) >
		       0 &&
	       !(entry & present_or_swapped);
}

struct thread *space_pick_thread(const struct space *space)
{
	struct thread *best = NULL;

	FOR_EACH_THREAD (thread, space)
		if (thread->parked && thread->stop == STOP_EVENT &&
		    (!best || (best->call.restarting && !thread->call.restarting)))
			best = thread;
	return best;
}

bool space_open(struct thread *thread)
{
	struct space *space = thread->space;
	g_autoptr(GError) error = NULL;

	maps_refresh(thread, 0, USER_ADDRESS_END);
	space->opened = !space->ops->open || space->ops->open(thread, &error);
	if (space->opened)
		tracer_start_trace(space->tracer);
	/* A thread that was killed meanwhile is routine. */
	else if (error->code != ERROR_GONE && thread->stop == STOP_EVENT)
		tracer_give_up(thread, error->message);
	return space->opened;
}

void space_close(struct space *space)
{
	if (!space->opened)
		return;
	FOR_EACH_THREAD (thread, space)
		space_drop_thread(thread);
	if (space->ops->close)
		space->ops->close(space, space_pick_thread(space));
	space->opened = false;
	space->engine = NULL;
}

void space_follow_calls(struct space *space, enum call_interest reason, bool follows)
{
	bool did_follow = space->follows_calls;

	space->follows_calls = (space->follows_calls & ~reason) | (follows ? reason : 0);
	if (did_follow || !follows || space->ops->stops_at_syscalls)
		return;
	FOR_EACH_THREAD (thread, space)
		if (thread->adopted)
			thread_stop_harmlessly(thread);
}

void space_reopen(struct space *space)
{
	space->reopens = true;
	tracer_request_pause(space->tracer);
}

/* A thread that is inside an engine cannot lend its stream. */
void spaces_poll(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len && !tracer->ending; i++) {
		struct space *space = tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space) {
			if (!space->has_stale_maps)
				break;
			if (!thread->started || thread->in_engine)
				continue;
			space->has_stale_maps = false;
			maps_refresh(thread, 0, USER_ADDRESS_END);
		}
	}
}

void space_adopt_thread(struct thread *thread)
{
	if (!thread->started)
		tasks_start(thread);
	if (!thread->recorder.allocator.space)
		allocations_start_thread(thread);
	thread->adopted = true;
	if (thread->space->ops->adopt)
		thread->space->ops->adopt(thread);
}

void space_drop_thread(struct thread *thread)
{
	if (thread->adopted && thread->space->ops->drop)
		thread->space->ops->drop(thread);
	thread->adopted = thread->in_engine = false;
	thread->engine = NULL;
}
