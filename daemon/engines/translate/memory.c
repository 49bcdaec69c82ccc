#include "daemon/engines/translate/memory.h"

#include "common/cleanup.h"
#include "daemon/target/inject.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

/* The file cannot grow once it is sealed, and costs nothing where it is not touched. */
#define FILE_BYTES (HOME_END - HOME_START)
#define HOME_ALIGNMENT (UINT64_C(2) << 20)
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static size_t mapped_size(const struct shared_memory *memory)
{
	return memory->code_size + memory->areas * AREA_BYTES;
}

uint64_t shared_memory_area_address(const struct shared_memory *memory, unsigned area)
{
	return memory->address + memory->code_size + area * AREA_BYTES;
}

bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t length)
{
	return start < memory->address + mapped_size(memory) &&
	       (start >= memory->address || length > memory->address - start);
}

bool is_slots_address(uint64_t gs_base)
{
	return gs_base >= HOME_START && gs_base < HOME_END &&
	       gs_base % SEGMENT_BYTES == SLOTS_OFFSET;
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
static bool seal(int fd, GError **error)
{
	struct statfs file_system;
	struct stat file;
	int seals = fcntl(fd, F_GET_SEALS); /* an ordinary file on tmpfs has F_SEAL_SEAL */

	if (seals < 0 || seals & F_SEAL_SEAL || fstatfs(fd, &file_system) < 0 ||
	    file_system.f_type != TMPFS_MAGIC)
		return fail(error, ERROR_UNSUPPORTED, "it swapped the code cache's descriptor");
	if (ftruncate(fd, FILE_BYTES) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		return succeeded(-errno, "have a code cache", error);
	if (fstat(fd, &file) < 0 || file.st_size != FILE_BYTES)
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
	if (!seal(memory->fd, error))
		return false;

	void *view =
		mmap(NULL, memory->code_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);

	if (view == MAP_FAILED)
		return succeeded(-errno, "have a code cache", error);
	memory->code = view;
	return true;
}

static bool map_part(struct injection *injection, const struct shared_memory *memory, int fd,
		     size_t offset, size_t size, int protection, GError **error)
{
	return succeeded(INJECT(injection, SYS_mmap, memory->address + offset, size, protection,
				MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE, fd, offset),
			 "map a code cache", error);
}

static bool can_read_time_stamps(struct injection *injection, const struct shared_memory *memory,
				 GError **error)
{
	uint64_t scratch = shared_memory_area_address(memory, 0);
	int mode = 0;

	INJECT(injection, SYS_prctl, PR_GET_TSC, scratch);
	space_read(injection->thread->space, scratch, &mode, sizeof(mode));
	return mode != PR_TSC_SIGSEGV ||
	       fail(error, ERROR_UNSUPPORTED, "it has turned the time stamp counter off");
}

static bool map_in_target(struct injection *injection, const struct shared_memory *memory, int fd,
			  GError **error)
{
	size_t size = mapped_size(memory);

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

bool shared_memory_open(struct shared_memory *memory, struct thread *thread, size_t code_size,
			unsigned areas, GError **error)
{
	struct injection injection;

	*memory = (struct shared_memory){.fd = -1, .code_size = code_size, .areas = areas};
	memory->address = find_home(&thread->space->maps, mapped_size(memory));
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
	size_t size = memory->areas * AREA_BYTES;
	struct injection injection;

	if (memory->address + mapped_size(memory) + size > HOME_END)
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

void shared_memory_close(struct shared_memory *memory, struct thread *thread)
{
	struct injection injection;

	if (thread && inject_begin(&injection, thread, "", NULL)) {
		INJECT(&injection, SYS_munmap, memory->address, mapped_size(memory));
		inject_end(&injection);
		maps_remove(thread, memory->address, memory->address + mapped_size(memory));
	}
	if (memory->code)
		munmap(memory->code, memory->code_size);
	memory->code = NULL;
	close_fd(&memory->fd);
}

uint8_t *shared_memory_map_area(const struct shared_memory *memory, unsigned area)
{
	void *view = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd,
			  (off_t)(memory->code_size + area * AREA_BYTES));

	return view == MAP_FAILED ? NULL : view;
}
