#include "client/common/memory.h"

#include <jansson.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CACHE_LINE 64
#define MIB (UINT64_C(1) << 20)
#define HUGE_PAGE (2 * MIB)
/* The kernel's figures are read again each time this much has been asked for. */
#define CHECK_INTERVAL (32 * MIB)

static void (*guard)(const char *what);

static G_NORETURN void out_of_memory(const char *what)
{
	if (guard)
		guard(what);
	g_error("out of memory for %s", what);
}

/* The number after `label` in a file, or `otherwise`. */
static uint64_t number_in(const char *directory, const char *name, const char *label,
			  uint64_t otherwise)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	g_autofree char *text = NULL;
	char *end = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !strstr(text, label))
		return otherwise;

	const char *digits = strstr(text, label) + strlen(label);
	uint64_t number = g_ascii_strtoull(digits, &end, 10);

	return end == digits ? otherwise : number;
}

/* A batch job's limit is that of its cgroup or of one above it. Page cache can be given back. */
static uint64_t cgroup_room(void)
{
	g_autofree char *groups = NULL;
	uint64_t room = UINT64_MAX;

	if (!g_file_get_contents("/proc/self/cgroup", &groups, NULL, NULL) ||
	    !strstr(groups, "0::/"))
		return room;

	char *path = g_strchomp(strstr(groups, "0::/") + strlen("0::"));

	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		*end = '\0';

		g_autofree char *group = g_strconcat("/sys/fs/cgroup", path, NULL);
		uint64_t limit = number_in(group, "memory.max", "", UINT64_MAX);
		uint64_t used = number_in(group, "memory.stat", "anon ", 0);

		room = MIN(room, limit - MIN(limit, used));
	}
	return room;
}

/* With overcommit malloc() succeeds, and the kernel kills us later without a word. */
static void reserve(size_t bytes, const char *what)
{
	static _Atomic uint64_t unchecked;

	if (!guard || atomic_fetch_add(&unchecked, bytes) + bytes < CHECK_INTERVAL)
		return;
	unchecked = 0;

	uint64_t kib = number_in("/proc", "meminfo", "MemAvailable:", UINT32_MAX) +
		       number_in("/proc", "meminfo", "SwapFree:", 0);
	uint64_t room = cgroup_room();

	room = MIN(room, kib * 1024);
	if (room < CHECK_INTERVAL || bytes > room - CHECK_INTERVAL)
		out_of_memory(what);
}

static size_t total_size(size_t count, size_t size, const char *what)
{
	size_t bytes = 0;

	if (__builtin_mul_overflow(count, size, &bytes))
		out_of_memory(what);
	return MAX(bytes, 1);
}

void *memory_resize(void *block, size_t count, size_t size, const char *what)
{
	size_t bytes = total_size(count, size, what);

	reserve(bytes - MIN(bytes, malloc_usable_size(block)), what);
	block = realloc(block, bytes);
	if (!block)
		out_of_memory(what);
	return block;
}

void *memory_zeroed(size_t count, size_t size, const char *what)
{
	size_t bytes = total_size(count, size, what);

	reserve(bytes, what);

	void *block = calloc(1, bytes);

	if (!block)
		out_of_memory(what);
	return block;
}

void *memory_aligned(size_t count, size_t size, const char *what)
{
	size_t bytes = total_size(count, size, what);
	void *block = NULL;

	reserve(bytes, what);
	if (posix_memalign(&block, bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, bytes))
		out_of_memory(what);
	if (bytes >= HUGE_PAGE)
		madvise(block, bytes, MADV_HUGEPAGE);
	return block;
}

static void *allocate_json(size_t size)
{
	return memory_resize(NULL, 1, size, "the report");
}

static void on_glib_error(const char *domain, GLogLevelFlags level, const char *message,
			  void *context)
{
	if (strstr(message, "allocat"))
		out_of_memory("the analysis");
	g_log_default_handler(domain, level, message, context);
}

void memory_guard(void (*give_up)(const char *what))
{
	guard = give_up;
	json_set_alloc_funcs(allocate_json, free);
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
			  on_glib_error, NULL);
}
