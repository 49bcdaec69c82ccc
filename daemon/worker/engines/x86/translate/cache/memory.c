#include "daemon/worker/engines/x86/translate/cache/memory.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define DEFAULT_CACHE_BYTES (UINT64_C(64) << 20)
#define MIN_CACHE_BYTES (UINT64_C(128) << 10)
#define MAX_CACHE_BYTES (UINT64_C(1) << 30)
#define FIRST_AREAS 4
/* We take this part of the address space that a limit leaves, if that is enough to work with. */
#define ADDRESS_SPACE_SHARE 16
#define ABANDONED "abandoned"
#define HOME_ALIGNMENT (UINT64_C(2) << 20)
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static size_t areas_size(const struct shared_memory *memory)
{
	return memory->areas * AREA_BYTES(memory->segments);
}

size_t shared_memory_size(const struct shared_memory *memory)
{
	return memory->code_size + areas_size(memory);
}

uint64_t shared_memory_area_address(const struct shared_memory *memory, unsigned area)
{
	return memory->address + memory->code_size + area * AREA_BYTES(memory->segments);
}

bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t length)
{
	return start < memory->address + shared_memory_size(memory) &&
	       (start >= memory->address || length > memory->address - start);
}

bool is_slots_address(uint64_t gs_base)
{
	return gs_base >= HOME_START && gs_base < HOME_END &&
	       gs_base % SEGMENT_BYTES == SLOTS_OFFSET;
}

uint64_t address_space_left(const struct thread *thread)
{
	uint64_t limit = procfs_read_limit(thread, "Max address space");
	struct task_status status;

	if (limit == UINT64_MAX || !procfs_read_status(thread, &status))
		return UINT64_MAX;
	return limit - MIN(limit, status.mapped_bytes);
}

/* A private daemon has the limits of its client, and so often those of the job. */
static uint64_t raise_own_limit(int resource)
{
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	return limit.rlim_cur;
}

/* The file cannot grow once it is sealed, and costs nothing where it is not touched. */
static void choose_sizes(struct shared_memory *memory, const struct thread *thread,
			 uint64_t cache_bytes)
{
	uint64_t file_limit = raise_own_limit(RLIMIT_FSIZE), own_space = raise_own_limit(RLIMIT_AS);
	uint64_t space = address_space_left(thread);
	uint64_t budget = MIN(file_limit, MIN(space, own_space) / ADDRESS_SPACE_SHARE);

	memory->file_size = MIN(file_limit, HOME_END - HOME_START) & -PAGE_BYTES;
	memory->areas = MAX(FIRST_AREAS, thread->space->threads.length);
	memory->segments = MAX_SEGMENTS;
	while (memory->segments > MIN_SEGMENTS &&
	       memory->areas * AREA_BYTES(memory->segments) > MIN(budget, memory->file_size) / 4)
		memory->segments /= 2;
	cache_bytes = MIN(cache_bytes ?: DEFAULT_CACHE_BYTES, budget / 2);
	memory->code_size = TABLES_BYTES + (CLAMP(cache_bytes, MIN_CACHE_BYTES, MAX_CACHE_BYTES) &
					    -(uint64_t)SEGMENT_BYTES);
	if (shared_memory_size(memory) > budget)
		memory->areas = thread->space->threads.length;
}

/* The start of the largest gap, as the thread areas grow upwards in place. */
static uint64_t find_home(const struct maps *maps, size_t size)
{
	uint64_t best = 0, best_size = size - 1;

	for (uint64_t at = HOME_START; at < HOME_END;) {
		const struct region *next = maps_next(maps, at);
		uint64_t end = next ? MIN(next->mapping.start, HOME_END) : HOME_END;

		if (end > at && end - at > best_size) {
			best = at;
			best_size = end - at;
		}
		at = next && end < HOME_END
			     ? (next->mapping.end + HOME_ALIGNMENT - 1) & -HOME_ALIGNMENT
			     : HOME_END;
	}
	return best;
}

static bool succeeded(int64_t result, const char *what, GError **error)
{
	return result >= 0 || fail(error, result == -ESRCH ? ERROR_GONE : ERROR_UNSUPPORTED,
				   "it cannot %s: %s", what, g_strerror((int)-result));
}

/* The target could have swapped the descriptor. A file that can shrink would give us SIGBUS. */
static bool seal(int fd, off_t size, GError **error)
{
	struct statfs file_system;
	struct stat file;
	int seals = fcntl(fd, F_GET_SEALS); /* an ordinary file on tmpfs has F_SEAL_SEAL */

	if (seals < 0 || seals & F_SEAL_SEAL || fstatfs(fd, &file_system) < 0 ||
	    file_system.f_type != TMPFS_MAGIC)
		return fail(error, ERROR_UNSUPPORTED, "it swapped the code cache's descriptor");
	if (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		return succeeded(-errno, "have a code cache", error);
	if (fstat(fd, &file) < 0 || file.st_size != size)
		return fail(error, ERROR_UNSUPPORTED, "it resized the code cache");
	return true;
}

static bool take_file(struct shared_memory *memory, struct thread *thread, int fd, GError **error)
{
	g_autoptr(GError) failure = NULL;

	memory->fd = gate_take_descriptor(thread->tracer->job->gate, thread->process->pid,
					  thread->tid, fd, &failure);
	if (memory->fd < 0)
		return fail(error, failure->code == ERROR_GONE ? ERROR_GONE : ERROR_UNSUPPORTED,
			    "its memory cannot be shared: %s", failure->message);
	if (!seal(memory->fd, (off_t)memory->file_size, error))
		return false;

	void *view =
		mmap(NULL, memory->code_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);

	if (view == MAP_FAILED)
		return succeeded(-errno, "have a code cache", error);
	memory->code = view;
	return true;
}

/* After mlockall(MCL_FUTURE) a new mapping is filled at once, but not one that grows unlocked. */
static bool map_part(struct injection *injection, const struct shared_memory *memory, int fd,
		     size_t offset, size_t size, int protection, GError **error)
{
	uint64_t address = memory->address + offset;
	struct task_status status;

	if (!succeeded(INJECT(injection, SYS_mmap, address, PAGE_BYTES, protection,
			      MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE, fd, offset),
		       "map a code cache", error))
		return false;
	if (procfs_read_status(injection->thread, &status) && status.locked_bytes)
		INJECT(injection, SYS_munlock, address, PAGE_BYTES);
	if (succeeded(INJECT(injection, SYS_mremap, address, PAGE_BYTES, size, 0),
		      "map a code cache", error))
		return true;
	INJECT(injection, SYS_munmap, address, PAGE_BYTES);
	return false;
}

static bool can_read_time_stamps(struct injection *injection, const struct shared_memory *memory,
				 GError **error)
{
	uint64_t scratch = shared_memory_area_address(memory, 0);
	int mode = 0;

	INJECT(injection, SYS_prctl, PR_GET_TSC, scratch);
	SPACE_GET(injection->thread->space, scratch, &mode);
	return mode != PR_TSC_SIGSEGV || fail(error, ERROR_UNSUPPORTED, OBSTACLE_CLOCK);
}

static bool map_in_target(struct injection *injection, const struct shared_memory *memory, int fd,
			  GError **error)
{
	size_t size = shared_memory_size(memory);

	if (!map_part(injection, memory, fd, 0, memory->code_size, PROT_READ | PROT_EXEC, error))
		return false;
	if (!map_part(injection, memory, fd, memory->code_size, size - memory->code_size,
		      PROT_READ | PROT_WRITE, error)) {
		INJECT(injection, SYS_munmap, memory->address, memory->code_size);
		return false;
	}
	/* A forked child and a core file have only the program's own memory. */
	if (succeeded(INJECT(injection, SYS_madvise, memory->address, size, MADV_DONTFORK),
		      "keep a code cache from its children", error) &&
	    can_read_time_stamps(injection, memory, error)) {
		INJECT(injection, SYS_madvise, memory->address, size, MADV_DONTDUMP);
		return true;
	}
	INJECT(injection, SYS_munmap, memory->address, size);
	return false;
}

static void remove_abandoned(struct thread *thread)
{
	const struct maps *maps = &thread->space->maps;
	const struct region *code, *areas;
	char mark[sizeof(ABANDONED)];
	struct injection injection;

	for (uint64_t at = HOME_START; (code = maps_next(maps, at)) && at < HOME_END;) {
		uint64_t start = code->mapping.start;

		at = code->mapping.end;
		if (!code->ours || code->mapping.offset || !(areas = maps_find(maps, at)) ||
		    areas->mapping.inode != code->mapping.inode ||
		    !SPACE_GET(thread->space, start, &mark) ||
		    memcmp(mark, ABANDONED, sizeof(mark)) != 0 ||
		    !inject_begin(&injection, thread, "", NULL))
			continue;
		at = areas->mapping.end;
		INJECT(&injection, SYS_munmap, start, at - start);
		inject_end(&injection);
		maps_remove(thread, start, at);
	}
}

bool shared_memory_open(struct shared_memory *memory, struct thread *thread, uint64_t cache_bytes,
			GError **error)
{
	struct injection injection;

	remove_abandoned(thread);
	*memory = (struct shared_memory){.fd = -1};
	choose_sizes(memory, thread, cache_bytes);
	if (shared_memory_size(memory) > memory->file_size)
		return fail(error, ERROR_UNSUPPORTED, "its code cache would exceed ulimit -f");
	memory->address = find_home(&thread->space->maps, shared_memory_size(memory));
	if (!memory->address)
		return fail(error, ERROR_UNSUPPORTED, "it has no room for a code cache");
	if (!inject_begin(&injection, thread, OWN_MAPPING_NAME, error))
		return false;

	int64_t fd = INJECT(&injection, SYS_memfd_create, injection.text,
			    MFD_CLOEXEC | MFD_ALLOW_SEALING);
	bool mapped =
		(!injection.dispatched || fail(error, ERROR_UNSUPPORTED, OBSTACLE_DISPATCH)) &&
		succeeded(fd, "create shared memory for a code cache", error) &&
		take_file(memory, thread, (int)fd, error) &&
		map_in_target(&injection, memory, (int)fd, error);

	if (fd >= 0)
		INJECT(&injection, SYS_close, fd);
	inject_end(&injection);
	if (!mapped)
		shared_memory_close(memory, NULL);
	return mapped;
}

/* Growing in place needs no descriptor, which the target's running threads could trip over. */
bool shared_memory_grow(struct shared_memory *memory, struct thread *thread, GError **error)
{
	size_t size = areas_size(memory);
	struct injection injection;

	if (memory->address + shared_memory_size(memory) + size > HOME_END ||
	    shared_memory_size(memory) + size > memory->file_size ||
	    size > address_space_left(thread) / ADDRESS_SPACE_SHARE)
		return fail(error, ERROR_UNSUPPORTED,
			    "it has no room for the rings of more threads");
	if (!inject_begin(&injection, thread, "", error))
		return false;

	int64_t result = INJECT(&injection, SYS_mremap, shared_memory_area_address(memory, 0), size,
				2 * size, 0);

	inject_end(&injection);
	if (!succeeded(result, "map the rings of more threads", error))
		return false;
	memory->areas *= 2;
	return true;
}

/* A call that we have not seen may have put something else there. */
static void unmap_what_is_ours(struct injection *injection, uint64_t start, uint64_t end)
{
	struct thread *thread = injection->thread;
	const struct region *region;

	maps_refresh(thread, start, end);
	for (uint64_t at = start; at < end && (region = maps_next(&thread->space->maps, at)) &&
				  region->mapping.start < end;) {
		uint64_t from = MAX(region->mapping.start, start);

		at = MIN(region->mapping.end, end);
		if (!region->ours)
			continue;
		INJECT(injection, SYS_munmap, from, at - from);
		maps_remove(thread, from, at);
	}
}

static bool has_part(const struct space *space, uint64_t start, size_t size, uint32_t flag)
{
	for (uint64_t at = start; at < start + size;) {
		const struct region *region = maps_find(&space->maps, at);

		if (!region || !region->ours || !(region->mapping.flags & flag))
			return false;
		at = region->mapping.end;
	}
	return true;
}

bool shared_memory_is_whole(const struct shared_memory *memory, const struct space *space)
{
	return has_part(space, memory->address, memory->is_folded ? PAGE_BYTES : memory->code_size,
			TRACERD_MAPPING_EXECUTE) &&
	       has_part(space, shared_memory_area_address(memory, 0),
			memory->is_folded ? PAGE_BYTES : areas_size(memory), TRACERD_MAPPING_WRITE);
}

void shared_memory_fold(struct shared_memory *memory, struct thread *thread)
{
	uint64_t areas = shared_memory_area_address(memory, 0);
	struct injection injection;

	if (memory->is_folded || !inject_begin(&injection, thread, "", NULL))
		return;
	unmap_what_is_ours(&injection, memory->address + PAGE_BYTES, areas);
	unmap_what_is_ours(&injection, areas + PAGE_BYTES, areas + areas_size(memory));
	inject_end(&injection);
	memory->is_folded = true;
}

bool shared_memory_unfold(struct shared_memory *memory, struct thread *thread)
{
	struct task_status status;
	struct injection injection;

	if (!memory->is_folded)
		return true;
	/* A locked mapping would be filled as it grows. */
	if (!procfs_read_status(thread, &status) || status.locked_bytes ||
	    shared_memory_size(memory) > address_space_left(thread) / 2 ||
	    !inject_begin(&injection, thread, "", NULL))
		return false;
	memory->is_folded = INJECT(&injection, SYS_mremap, memory->address, PAGE_BYTES,
				   memory->code_size, 0) < 0 ||
			    INJECT(&injection, SYS_mremap, shared_memory_area_address(memory, 0),
				   PAGE_BYTES, areas_size(memory), 0) < 0;
	inject_end(&injection);
	return !memory->is_folded;
}

/* mlockall() compares all that is mapped with the limit. */
bool shared_memory_may_fail_calls(const struct shared_memory *memory, const struct thread *thread)
{
	uint64_t lockable = procfs_read_limit(thread, "Max locked memory");
	struct task_status status;

	return address_space_left(thread) != UINT64_MAX ||
	       (procfs_read_status(thread, &status) && lockable != UINT64_MAX &&
		status.mapped_bytes <= lockable + shared_memory_size(memory));
}

void shared_memory_close(struct shared_memory *memory, struct thread *thread)
{
	struct injection injection;

	if (thread && inject_begin(&injection, thread, "", NULL)) {
		unmap_what_is_ours(&injection, memory->address,
				   memory->address + shared_memory_size(memory));
		inject_end(&injection);
	} else if (memory->code) {
		fallocate(memory->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  (off_t)memory->file_size);
		memcpy(memory->code, ABANDONED, sizeof(ABANDONED));
	}
	if (memory->code)
		munmap(memory->code, memory->code_size);
	memory->code = NULL;
	close_fd(&memory->fd);
}

uint8_t *shared_memory_map_area(const struct shared_memory *memory, unsigned area)
{
	void *view =
		mmap(NULL, AREA_BYTES(memory->segments), PROT_READ | PROT_WRITE, MAP_SHARED,
		     memory->fd, (off_t)(memory->code_size + area * AREA_BYTES(memory->segments)));

	return view == MAP_FAILED ? NULL : view;
}

static bool wants_our_addresses(const struct shared_memory *memory, const struct call *call)
{
	const uint64_t *a = call->arguments;

	if (call->number == SYS_mlockall)
		return a[0] & MCL_CURRENT;
	if (call->number == SYS_mremap && a[3] & MREMAP_FIXED &&
	    shared_memory_overlaps(memory, a[4], a[2]))
		return true;
	return (syscall_traits(call->number)->takes_range ||
		(call->number == SYS_mmap && a[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE))) &&
	       shared_memory_overlaps(memory, a[0], a[1]);
}

/* How much address space a call was refused; 1 if that is not known, and 0 if it was not. */
static uint64_t bytes_refused(const struct call *call, uint64_t result)
{
	const uint64_t *a = call->arguments;

	if (call->number == SYS_brk)
		return a[0] - MIN(a[0], result);
	if ((int64_t)result != -ENOMEM)
		return 0;
	if (call->number == SYS_mremap)
		return a[2] - MIN(a[2], a[1]);
	return call->number == SYS_mmap ? a[1]
					: call->number == SYS_shmat || call->number == SYS_io_setup;
}

bool shared_memory_is_in_the_way(const struct shared_memory *memory, const struct thread *thread)
{
	if (thread->call.is_compat)
		return false;
	if (thread->stop == STOP_SYSCALL_ENTRY)
		return wants_our_addresses(memory, &thread->call);

	uint64_t refused = bytes_refused(&thread->call, thread->regs.rax);
	uint64_t left = refused ? address_space_left(thread) : UINT64_MAX;

	return left != UINT64_MAX && refused <= left + shared_memory_size(memory);
}
