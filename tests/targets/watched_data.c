/* Touches a few variables in known ways, and says what a watch on them must see. */
#include "target.h"

#include <dlfcn.h>

#define WRITERS 4
#define NO_INLINE __attribute__((noinline))

volatile uint64_t counter, cell, untouched;
static volatile uint32_t file_static;
_Alignas(16) volatile uint8_t buffer[64];
volatile uint64_t table[512];
_Alignas(16) uint64_t own_stack[8192];

static char **arguments;
static pthread_barrier_t barrier;

static unsigned long number(int index)
{
	CHECK(arguments[index] != NULL);
	return strtoul(arguments[index], NULL, 0);
}

NO_INLINE static void bump(void)
{
	__atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); /* the line of bump */
}

/* Its frame is deeper than what every hit carries with it. */
NO_INLINE static void bump_often(unsigned long times)
{
	volatile char padding[2048];

	padding[0] = 0;
	for (unsigned long i = 0; i < times; i++)
		bump();
	padding[1] = padding[0];
}

static void *writer(void *times)
{
	SAY("writer %d", gettid());
	bump_often((uintptr_t)times);
	return NULL;
}

static void *early_writer(void *times)
{
	pthread_barrier_wait(&barrier);
	return writer(times);
}

/* Half of the writers exist at the checkpoint. */
static void count_in_threads(void)
{
	void *times = (void *)number(2);
	pthread_t threads[WRITERS];

	pthread_barrier_init(&barrier, NULL, WRITERS / 2 + 1);
	for (int i = 0; i < WRITERS / 2; i++)
		threads[i] = start_thread(early_writer, times);
	checkpoint("ready");
	pthread_barrier_wait(&barrier);
	for (int i = WRITERS / 2; i < WRITERS; i++)
		threads[i] = start_thread(writer, times);
	for (int i = 0; i < WRITERS; i++)
		join_thread(threads[i]);
	CHECK(counter == WRITERS * number(2));
}

static void count_alone(void)
{
	checkpoint("ready");
	checkpoint("steady");
	bump_often(number(2));
	checkpoint("done");
}

/* Runs `setup`, then `code`, and says where that is and what it does to the cell. */
#define FORM(kinds, offset, size, value, setup, code)                                      \
	do {                                                                               \
		uintptr_t pc;                                                              \
		__asm__ volatile("lea %[cell], %%rdi\n" setup "\n1: " code                 \
				 "\n2: lea 1b(%%rip), %0"                                  \
				 : "=r"(pc), [cell] "+m"(cell)                             \
				 :                                                         \
				 : "rax", "rcx", "rsi", "rdi", "xmm0", "cc");              \
		SAY("%s %#lx %p %d %s", kinds, pc, (char *)&cell + (offset), size, value); \
	} while (0)

__attribute__((used)) static void callee(void)
{
}

static void touch_in_all_forms(void)
{
	FORM("w", 0, 8, "0x1122334455667788", "movabs $0x1122334455667788, %%rax",
	     "mov %%rax, (%%rdi)");
	FORM("w", 4, 4, "0xfffffffe", "", "movl $-2, 4(%%rdi)");
	FORM("w", 1, 1, "0xab", "mov $0xabcd, %%eax", "mov %%ah, 1(%%rdi)");
	/* The byte before each of these would make another store of it, to the same place. */
	FORM("w", 0, 4, "0x48000000", "mov $0x48000000, %%eax", "mov %%eax, (%%rdi)");
	FORM("rw", 0, 4, "?", "mov $0xf0000000, %%eax", "add %%eax, (%%rdi)");
	FORM("rw", 0, 8, "?", "", "lock incq (%%rdi)");
	FORM("w", 0, 8, "0x5", "", "movq $5, %[cell]");
	FORM("rw", 0, 8, "0x9", "mov $5, %%eax; mov $9, %%ecx", "lock cmpxchg %%rcx, (%%rdi)");
	FORM("rw", 0, 8, "0x9", "mov $5, %%eax; mov $7, %%ecx", "lock cmpxchg %%rcx, (%%rdi)");
	FORM("r", 0, 8, "0x9", "", "mov (%%rdi), %%rax");
	FORM("r", 0, 2, "0x9", "", "movzwl (%%rdi), %%ecx");
	FORM("r", 0, 8, "?", "", "mov (%%rdi), %%rdi");
	FORM("w", 0, 8, "0x3", "mov $3, %%eax", "stosq");
	FORM("w", 0, 8, "0x4", "mov $4, %%eax; mov $1, %%ecx", "rep stosq");
	FORM("w", 0, 8, "?", "lea callee(%%rip), %%rax; movq %%rax, %%xmm0",
	     "movq %%xmm0, (%%rdi)");
	FORM("r", 0, 8, "?", "", "call *(%%rdi)");
}

/* A call's push of its return address, seen from the function that it calls. */
static void call_on_watched_stack(void)
{
	uintptr_t pc;

	__asm__ volatile("mov %%rsp, %%rcx; mov %1, %%rsp; 1: call callee; mov %%rcx, %%rsp;"
			 "lea 1b(%%rip), %0"
			 : "=r"(pc)
			 : "r"(own_stack + COUNT(own_stack))
			 : "rcx", "memory");
	SAY("call %#lx %p", pc, (void *)(own_stack + COUNT(own_stack) - 1));
}

static void jump_through_cell(void)
{
	__asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, %0; jmp *%0; nop; 1:"
			 : "+m"(cell)
			 :
			 : "rax");
}

static void write_from_generated_code(void)
{
	static const uint8_t store[] = {0x48, 0x89, 0x37, 0xc3}; /* mov %rsi, (%rdi); ret */
	void *code = memcpy(map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC), store, sizeof(store));

	SAY("code %p", code);
	((void (*)(volatile uint64_t *, uint64_t))code)(&cell, 77);
}

static void *write_around_odd_word(void *unused)
{
	for (size_t i = 0; i < 12; i++)
		buffer[i] = i;
	__asm__ volatile("movq $7, 1(%0)" : : "r"(buffer) : "memory");
	return unused;
}

static void write_odd_word_later(void)
{
	SAY("buffer %p", (void *)buffer);
	join_thread(start_thread(write_around_odd_word, NULL));
}

static void write_static_and_table(void)
{
	SAY("table %p", (void *)table);
	file_static = 6;
	fill(table, COUNT(table));
	CHECK(table[300] == 300);
}

static void *load(const char *path, const char *function, unsigned times)
{
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library != NULL);
	((void (*)(volatile uint64_t *, unsigned))dlsym(library, function))(&cell, times);
	return library;
}

/* The first library, the other in its place, then the first again elsewhere. */
static void swap_libraries(void)
{
	checkpoint("ready");
	checkpoint("steady");
	dlclose(load(arguments[2], "count_first", 3));

	void *other = load(arguments[3], "count_other", 4);

	dlclose(load(arguments[2], "count_first", 5));
	dlclose(other);
}

static void write_then_exec(void)
{
	bump();
	execl("/proc/self/exe", "watched_data", "alone", "2", NULL);
	CHECK(false);
}

static void write_in_child(void)
{
	pid_t child = fork();

	bump_often(child ? 1 : 2);
	if (child == 0)
		_exit(0);
	await_success(child);
}

static void *wait_then_bump(void *unused)
{
	pthread_barrier_wait(&barrier);
	bump();
	return unused;
}

static void count_in_a_crowd(void)
{
	pthread_t threads[1024];
	size_t count = number(2);

	CHECK(count <= COUNT(threads));
	pthread_barrier_init(&barrier, NULL, count);
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(wait_then_bump, NULL);
	for (size_t i = 0; i < count; i++)
		join_thread(threads[i]);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"threads", count_in_threads},	   {"alone", count_alone},
		{"forms", touch_in_all_forms},	   {"call", call_on_watched_stack},
		{"jump", jump_through_cell},	   {"odd", write_odd_word_later},
		{"table", write_static_and_table}, {"libraries", swap_libraries},
		{"exec", write_then_exec},	   {"fork", write_in_child},
		{"crowd", count_in_a_crowd},	   {"generated", write_from_generated_code},
	};

	(void)argc;
	arguments = argv;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
