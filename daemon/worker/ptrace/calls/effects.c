#include "daemon/worker/ptrace/calls/effects.h"

#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/rseq.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* Whether a descriptor for /proc/PID/mem has been aimed at code. Its duplicates then are too. */
static DEFINE_PLAIN_PART(bool, may_write_code, space);

static uint64_t range_end(uint64_t start, uint64_t length)
{
	return start < USER_ADDRESS_END && length < USER_ADDRESS_END ? page_up(start + length)
								     : start;
}

static uint32_t mapping_flags(uint64_t protection)
{
	return (protection & PROT_READ ? TRACERD_MAPPING_READ : 0) |
	       (protection & PROT_WRITE ? TRACERD_MAPPING_WRITE : 0) |
	       (protection & PROT_EXEC ? TRACERD_MAPPING_EXECUTE : 0);
}

/*
 * Another thread can be given the same addresses, and be heard from, before this one's exit stop.
 * So a range is given up on the way in.
 */
void effects_before_call(struct thread *thread)
{
	const uint64_t *a = thread->call.arguments;

	if (thread->call.is_compat || a[0] % PAGE_BYTES)
		return;
	if (thread->call.number == SYS_munmap)
		maps_remove(thread, a[0], range_end(a[0], a[1]));
	else if (thread->call.number == SYS_mprotect || thread->call.number == SYS_pkey_mprotect)
		maps_forget_code(thread->space, a[0], range_end(a[0], a[1]));
}

static void after_mmap(struct thread *thread, const uint64_t *a, uint64_t start)
{
	uint64_t end = range_end(start, a[1]);

	if ((a[3] & (MAP_ANONYMOUS | MAP_TYPE | MAP_HUGETLB)) == (MAP_ANONYMOUS | MAP_PRIVATE)) {
		maps_add(thread, &(struct tracerd_mapping){.flags = mapping_flags(a[2]),
							   .start = start,
							   .end = end,
							   .path = ""});
		return;
	}
	/* The same file at the same place may hold other bytes by now. */
	maps_forget_code(thread->space, start, end);
	maps_refresh(thread, start, end);
}

static void after_mprotect(struct thread *thread, const uint64_t *a, uint64_t result)
{
	uint64_t end = range_end(a[0], a[1]);

	/* A failed call may have changed a part of the range. */
	if (syscall_failed(result) || a[2] & PROT_GROWSDOWN)
		maps_refresh(thread, a[0], end);
	else
		maps_protect(thread, a[0], end, mapping_flags(a[2]));
}

static void after_brk(struct thread *thread, uint64_t result)
{
	struct maps *maps = &thread->space->maps;
	uint64_t old_end = maps->heap_end, end = page_up(result);
	const struct region *last = maps_find(maps, old_end - 1);

	if (end < old_end) {
		maps_remove(thread, end, old_end);
	} else if (!last || strcmp(last->mapping.path, "[heap]") != 0) {
		maps_refresh(thread, end - 1, end);
	} else if (end > old_end) {
		struct tracerd_mapping grown = last->mapping;

		grown.end = end;
		grown.path = "[heap]";
		maps_add(thread, &grown);
	}
	maps->heap_end = end;
}

static bool is_memory_file(const struct thread *thread, int fd)
{
	g_autofree char *name = g_strdup_printf("fd/%d", fd);
	g_autofree char *path = procfs_read_link(thread, name);

	return g_str_has_suffix(path, "/mem");
}

/* A program can patch its read-only code by writing to its own /proc/PID/mem. */
static void watch_memory_file(struct thread *thread, const uint64_t *a, uint64_t result)
{
	struct space *space = thread->space;
	const struct region *region;
	bool at_position = thread->call.number == SYS_pwritev2 && (int64_t)a[3] == -1;

	switch (at_position ? SYS_writev : thread->call.number) {
	case SYS_lseek:
		region = maps_find(&space->maps, result);
		if (region && region->mapping.flags & TRACERD_MAPPING_EXECUTE &&
		    is_memory_file(thread, (int)a[0]))
			*may_write_code(space) = true;
		break;
	case SYS_write:
	case SYS_writev:
		if (*may_write_code(space) && is_memory_file(thread, (int)a[0]))
			maps_forget_code(space, 0, USER_ADDRESS_END);
		break;
	default:
		region = maps_find(&space->maps, a[3]);
		if (region && region->has_code && is_memory_file(thread, (int)a[0]))
			maps_forget_code(space, a[3], a[3] + result);
		break;
	}
}

static void after_success(struct thread *thread, const uint64_t *a, uint64_t result)
{
	switch (thread->call.number) {
	case SYS_mmap:
		after_mmap(thread, a, result);
		break;
	case SYS_mremap:
		maps_forget_code(thread->space, a[0], range_end(a[0], a[1]));
		maps_refresh(thread, a[0], range_end(a[0], a[1]));
		maps_forget_code(thread->space, result, range_end(result, a[2]));
		maps_refresh(thread, result, range_end(result, a[2]));
		break;
	case SYS_brk:
		after_brk(thread, result);
		break;
	case SYS_madvise:
		/* Dropped pages come back as zeros, or as the file has them. */
		if (a[2] == MADV_DONTNEED || a[2] == MADV_REMOVE)
			maps_forget_code(thread->space, a[0], range_end(a[0], a[1]));
		break;
	case SYS_rseq:
		rseq_note_call(thread);
		break;
	default:
		if (syscall_traits(thread->call.number)->effects & EFFECT_MAPPINGS)
			maps_refresh(thread, 0, USER_ADDRESS_END);
		break;
	}
}

void effects_after_call(struct thread *thread)
{
	const uint64_t *a = thread->call.arguments;
	uint64_t number = thread->call.number, result = RESULT_OF(thread->regs);
	unsigned effects = syscall_traits(number)->effects;

	if (thread->call.is_compat) {
		/* Too rare in a 64-bit program to deserve a second table of numbers. */
		maps_refresh(thread, 0, USER_ADDRESS_END);
		thread_probe(thread);
	} else if (number == SYS_mprotect || number == SYS_pkey_mprotect) {
		after_mprotect(thread, a, result);
	} else if (syscall_failed(result)) {
		if (number == SYS_munmap)
			maps_refresh(thread, a[0], range_end(a[0], a[1]));
	} else if (effects & EFFECT_RIGHTS) {
		thread_probe(thread);
	} else if (effects & EFFECT_FILE_WRITE) {
		watch_memory_file(thread, a, result);
	} else if (number != SYS_munmap) {
		after_success(thread, a, result);
	}
}
