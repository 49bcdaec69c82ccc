/*
 * Replaces a function in each way that programs do. Version N writes to marks[N] and returns N;
 * versions 0 to 3 are each called three times.
 */
#include "target.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/uio.h>

#define VERSIONS 4
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define READ_EXECUTE (PROT_READ | PROT_EXEC)
#define ANYTHING (READ_WRITE | PROT_EXEC)

volatile uint64_t marks[VERSIONS];

struct __attribute__((packed)) function {
	uint8_t load_opcode; /* mov $version, %eax */
	uint32_t version;
	uint8_t store_opcode[4]; /* mov %rax, address */
	uint32_t address;
	uint8_t return_opcode;
};

static struct function function_for(uint32_t version)
{
	uint32_t address = (uintptr_t)&marks[version % VERSIONS];

	return (struct function){0xb8, version, {0x48, 0x89, 0x04, 0x25}, address, 0xc3};
}

static uint32_t call(const void *code)
{
	__asm__ volatile("" : : : "memory");
	return ((uint32_t(*)(void))code)();
}

static void call_versions(struct function *code,
			  void (*install)(struct function *, struct function))
{
	for (uint32_t version = 0; version < VERSIONS; version++) {
		install(code, function_for(version));
		for (int i = 0; i < 3; i++)
			CHECK(call(code) == version);
	}
}

static void store(struct function *code, struct function function)
{
	*code = function;
}

static void writable(void)
{
	call_versions(map_pages(1, ANYTHING), store);
}

static void unprotect_and_store(struct function *code, struct function function)
{
	/* Only the page of the last byte changes, with the function's tail. */
	void *page = (void *)(((uintptr_t)(code + 1) - 1) & -PAGE);

	CHECK(mprotect(page, PAGE, READ_WRITE) == 0);
	memcpy(&code->version, &function.version, sizeof(function) - 1);
	CHECK(mprotect(page, PAGE, READ_EXECUTE) == 0);
}

static void protected_at(size_t offset)
{
	char *pages = map_pages(2, READ_WRITE);

	store((void *)(pages + offset), function_for(0));
	CHECK(mprotect(pages, 2 * PAGE, READ_EXECUTE) == 0);
	call_versions((void *)(pages + offset), unprotect_and_store);
}

static void reprotected(void)
{
	protected_at(0);
}

static void across_pages(void)
{
	protected_at(PAGE - 1);
}

static int file;
static struct function *writable_view;

static void *map_file(void *address, int protection, int flags)
{
	void *start = mmap(address, PAGE, protection, flags, file, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

static void create_file(void)
{
	file = memfd_create("code", 0);
	CHECK(ftruncate(file, PAGE) == 0);
}

static void store_through_view(struct function *code, struct function function)
{
	CHECK(code != writable_view);
	*writable_view = function;
}

static void second_mapping_with(int flags)
{
	create_file();
	writable_view = map_file(NULL, READ_WRITE, MAP_SHARED);
	call_versions(map_file(NULL, READ_EXECUTE, flags), store_through_view);
}

static void second_mapping(void)
{
	second_mapping_with(MAP_SHARED);
}

/* A private mapping shows the file's changes for as long as it has not been written itself. */
static void second_mapping_private(void)
{
	second_mapping_with(MAP_PRIVATE);
}

static void map_over(struct function *code, struct function function)
{
	create_file();
	CHECK(write(file, &function, sizeof(function)) == sizeof(function));
	map_file(code, READ_EXECUTE, MAP_PRIVATE | MAP_FIXED);
}

static void mapped_over(void)
{
	call_versions(map_pages(1, PROT_NONE), map_over);
}

static void move_over(struct function *code, struct function function)
{
	struct function *fresh = map_pages(1, READ_WRITE);

	*fresh = function;
	CHECK(mprotect(fresh, PAGE, READ_EXECUTE) == 0);
	CHECK(mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
}

static void moved_over(void)
{
	call_versions(map_pages(1, PROT_NONE), move_over);
}

static void poke(struct function *code, struct function function)
{
	CHECK(pwrite(file, &function, sizeof(function), (off_t)code) == sizeof(function));
}

/* Hot-patching libraries write through /proc, which ignores the page's protection. */
static void poked(void)
{
	file = open("/proc/self/mem", O_RDWR);
	call_versions(map_pages(1, READ_EXECUTE), poke);
}

/* The idle calls use up the time that the translator has for comparing code with its copies. */
static void poke_by_vector(struct function *code, struct function function)
{
	struct iovec piece = {&function, sizeof(function)};
	bool seeks = function.version % 2;

	for (int i = 0; i < 1000; i++)
		CHECK(read(file, NULL, 0) == 0);
	CHECK(!seeks || lseek(file, (off_t)code, SEEK_SET) == (off_t)code);

	int duplicate = dup(file);

	CHECK(pwritev2(duplicate, &piece, 1, seeks ? -1 : (off_t)code, 0) == sizeof(function));
	close(duplicate);
}

static void poked_by_vector(void)
{
	file = open("/proc/self/mem", O_RDWR);
	call_versions(map_pages(1, READ_EXECUTE), poke_by_vector);
}

static void store_self_patching(struct function *code, struct function function)
{
	/* movl $value, address: one for each operand of the stale function that follows them. */
	struct __attribute__((packed)) patch {
		uint8_t opcode[3];
		uint32_t address, value;
	} *patches = (void *)code;
	struct function *stale = (void *)(patches + 2);
	uint32_t start = (uintptr_t)stale;

	patches[0] = (struct patch){{0xc7, 0x04, 0x25}, start + 1, function.version};
	patches[1] = (struct patch){{0xc7, 0x04, 0x25}, start + 9, function.address};
	*stale = function_for(function.version + 1);
}

static void same_block(void)
{
	void *low = mmap(NULL, PAGE, ANYTHING, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	CHECK(low != MAP_FAILED);
	call_versions(low, store_self_patching);
}

static atomic_bool entered;

static void *run_code(void *code)
{
	((void (*)(atomic_bool *))code)(&entered);
	return NULL;
}

/* A thread spins in `movb $1, (%rdi); jmp back; ret` until another one turns the jump into nops. */
static void patched_while_running(void)
{
	static const uint8_t loop[] = {0x90, 0xc6, 0x07, 0x01, 0xeb, 0xfb, 0xc3};
	uint8_t *code = memcpy(map_pages(1, ANYTHING), loop, sizeof(loop));
	pthread_t thread = start_thread(run_code, code);

	for (int i = 0; i < 3; i++)
		for (entered = false; !entered;)
			CHECK(usleep(100) == 0);
	*(volatile uint16_t *)(code + 4) = 0x9066;
	join_thread(thread);
}

#define PATCHES 2000

uint32_t indices[PATCHES];
volatile uint32_t seen[PATCHES];

static void *report_loads(void *code)
{
	uint32_t index;

	do {
		index = call(code);
		seen[index] = 1;
	} while (index != PATCHES - 1);
	return NULL;
}

/* One thread keeps moving the address of `mov address, %eax; ret`. Another says what it loaded. */
static void patched_all_the_time(void)
{
	static const uint8_t load[] = {0x90, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0xc3};
	uint8_t *code = memcpy(map_pages(1, ANYTHING), load, sizeof(load));
	volatile uint32_t *address = (uint32_t *)(code + 4);

	for (uint32_t i = 0; i < PATCHES; i++)
		indices[i] = i;
	*address = (uintptr_t)indices;

	pthread_t thread = start_thread(report_loads, code);

	while (!seen[0])
		CHECK(usleep(100) == 0);
	for (uint32_t i = 1; i < PATCHES; i++)
		*address = (uintptr_t)&indices[i];
	join_thread(thread);
}

/* `movb $0x90, -7(%rip)` overwrites its own first byte. */
static void own_bytes(void)
{
	static const uint8_t eraser[] = {0xc6, 0x05, 0xf9, 0xff, 0xff, 0xff, 0x90, 0xc3};
	const volatile uint8_t *code = memcpy(map_pages(1, ANYTHING), eraser, sizeof(eraser));

	call((const void *)code);
	CHECK(code[0] == 0x90);
}

#define MANY 4000

static void *call_many(void *functions)
{
	for (uint32_t i = 0; i < 2 * MANY; i++)
		CHECK(call((struct function *)functions + i % MANY) == i % MANY);
	return NULL;
}

static void many_functions(void)
{
	size_t pages = MANY * sizeof(struct function) / PAGE + 1;
	struct function *functions = map_pages(pages, READ_WRITE);

	for (uint32_t i = 0; i < MANY; i++)
		functions[i] = function_for(i);
	CHECK(mprotect(functions, pages * PAGE, READ_EXECUTE) == 0);

	pthread_t thread = start_thread(call_many, functions);

	call_many(functions);
	join_thread(thread);
}

static void revoked(void)
{
	struct function *code = map_pages(1, READ_WRITE);

	*code = function_for(0);
	CHECK(mprotect(code, PAGE, READ_EXECUTE) == 0);
	CHECK(call(code) == 0 && call(code) == 0);
	CHECK(mprotect(code, PAGE, PROT_READ) == 0);
	call(code);
}

static void vdso(void)
{
	int64_t first = now_ns();

	CHECK(now_ns() >= first);
	fill(marks, VERSIONS);
}

static void vsyscall(void)
{
	time_t (*legacy_time)(time_t *) = (void *)0xffffffffff600400;

	for (int i = 0; i < 2; i++) {
		time_t before = time(NULL), stored = 0, now = legacy_time(&stored);

		CHECK(now == stored && before <= now && now <= time(NULL));
	}
	fill(marks, VERSIONS);
}

static void poke_from_child(struct function *code, struct function function)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", getpid());

	int memory = open(path, O_RDWR);
	pid_t child = fork();

	if (child == 0)
		_exit(pwrite(memory, &function, sizeof(function), (off_t)code) != sizeof(function));
	await_success(child);
	close(memory);
}

static void poked_from_outside(void)
{
	call_versions(map_pages(1, READ_EXECUTE), poke_from_child);
}

static int library;
static struct function *library_view;

/* Two private segments side by side, as the loader maps them. */
static struct function *map_library(void)
{
	library = memfd_create("library", 0);
	CHECK(ftruncate(library, 2 * PAGE) == 0);

	char *pages = mmap(NULL, 2 * PAGE, READ_EXECUTE, MAP_PRIVATE, library, 0);

	CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
	return (struct function *)pages;
}

static void write_to_file(struct function *code, struct function function)
{
	CHECK(code && pwrite(library, &function, sizeof(function), 0) == sizeof(function));
}

static void file_written(void)
{
	call_versions(map_library(), write_to_file);
}

static void store_in_file(struct function *code, struct function function)
{
	if (function.version == 0) {
		write_to_file(code, function);
		return;
	}
	if (!library_view)
		library_view = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, library, 0);
	*library_view = function;
}

static void file_stored_to(void)
{
	call_versions(map_library(), store_in_file);
}

static void wait_then_mark(void)
{
	checkpoint("ready");
	fill(marks, VERSIONS);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"writable", writable},
		{"reprotected", reprotected},
		{"across-pages", across_pages},
		{"second-mapping", second_mapping},
		{"second-mapping-private", second_mapping_private},
		{"mapped-over", mapped_over},
		{"moved-over", moved_over},
		{"poked", poked},
		{"poked-by-vector", poked_by_vector},
		{"poked-from-outside", poked_from_outside},
		{"file-written", file_written},
		{"file-stored-to", file_stored_to},
		{"same-block", same_block},
		{"patched-while-running", patched_while_running},
		{"patched-all-the-time", patched_all_the_time},
		{"own-bytes", own_bytes},
		{"many-functions", many_functions},
		{"revoked", revoked},
		{"vdso", vdso},
		{"vsyscall", vsyscall},
		{"wait-then-mark", wait_then_mark},
	};

	CHECK(argc == 2);
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
