/* Uses one of the kernel's rarer features before "ready" or after it, and then fills `marks`. */
#include "target.h"

#include <cpuid.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

volatile uint64_t marks[8];
static int faults;
static uint8_t *lazy_pages;

/* Each page that it serves begins with a function that sets marks[0] to 0 and returns 42. */
static void *serve_faults(void *unused)
{
	static _Alignas(PAGE)
		uint8_t page[PAGE] = {0x48, 0xc7, 0x04, 0x25, [12] = 0xb8, 42, [17] = 0xc3};
	uint32_t address = (uintptr_t)marks;
	struct uffd_msg message;

	memcpy(page + 4, &address, sizeof(address));
	while (read(faults, &message, sizeof(message)) == sizeof(message)) {
		struct uffdio_copy copy = {message.arg.pagefault.address & -PAGE, (uintptr_t)page,
					   PAGE, 0, 0};

		CHECK(ioctl(faults, UFFDIO_COPY, &copy) == 0 || errno == EEXIST);
	}
	return unused;
}

static void start_fault_server(void)
{
	lazy_pages = map_pages(8, PROT_READ | PROT_EXEC);
	faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	require(faults >= 0);
	CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
	CHECK(ioctl(faults, UFFDIO_REGISTER,
		    &(struct uffdio_register){.range = {(uintptr_t)lazy_pages, 8 * PAGE},
					      .mode = UFFDIO_REGISTER_MODE_MISSING}) == 0);
	start_thread(serve_faults, NULL);
}

static void lazy_data(void)
{
	for (size_t i = 0; i < 8; i++)
		CHECK(((volatile uint8_t *)lazy_pages)[i * PAGE] == 0x48);
}

static void lazy_code(void)
{
	for (size_t i = 0; i < 8; i++)
		CHECK(((int (*)(void))(lazy_pages + i * PAGE))() == 42);
}

/* With SQPOLL the kernel adds a thread to the process, and for an IOSQE_ASYNC request another. */
static void use_uring(void)
{
	struct io_uring_params p = {.flags = IORING_SETUP_SQPOLL};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &p), access = PROT_READ | PROT_WRITE;

	require(ring >= 0);

	uint32_t *queues = mmap(NULL, PAGE, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, PAGE, access, MAP_SHARED, ring, IORING_OFF_SQES);

	*request = (struct io_uring_sqe){.opcode = IORING_OP_NOP, .flags = IOSQE_ASYNC};
	__atomic_store_n(&queues[p.sq_off.tail / sizeof(*queues)], 1, __ATOMIC_RELEASE);
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 1,
		      IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, NULL, 0) == 1);
	CHECK(queues[p.cq_off.tail / sizeof(*queues)] == 1);
}

static void forbid_clock(void)
{
	CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
}

static void deny_key_zero(void)
{
	unsigned unused, features = 0;

	__get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
	require(features & bit_OSPKE);
	__asm__ volatile("xor %%ecx, %%ecx; rdpkru; mov %%eax, %%esi; or $3, %%eax; wrpkru\n"
			 "mov $1000, %%edi; 1: dec %%edi; jnz 1b\n"
			 "mov %%esi, %%eax; wrpkru"
			 :
			 :
			 : "rax", "rcx", "rdx", "rsi", "rdi", "memory", "cc");
}

static void inspect(pid_t pid)
{
	int status;

	CHECK(ptrace(PTRACE_ATTACH, pid, NULL, NULL) == 0);
	CHECK(waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status));
	CHECK(ptrace(PTRACE_PEEKDATA, pid, marks, NULL) == 0);
	CHECK(ptrace(PTRACE_DETACH, pid, NULL, NULL) == 0);
}

static void debug_child(void)
{
	int gate[2];

	CHECK(pipe(gate) == 0);

	pid_t child = fork();

	if (child == 0)
		_exit(read(gate[0], &(char){0}, 1) != 1);
	inspect(child);
	CHECK(write(gate[1], "", 1) == 1);
	await_success(child);
}

static void be_debugged_by_child(void)
{
	pid_t parent = getpid(), child;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if ((child = fork()) == 0) {
		inspect(parent);
		_exit(0);
	}
	await_success(child);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
	CHECK(number && info && context);
	be_debugged_by_child();
}

static void report_crash(void)
{
	handle(SIGABRT, on_crash, 0);
	raise(SIGABRT);
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
	static const struct scenario steps[] = {
		{"-", nothing},
		{"fault-server", start_fault_server},
		{"lazy-data", lazy_data},
		{"lazy-code", lazy_code},
		{"uring", use_uring},
		{"no-clock", forbid_clock},
		{"deny-key", deny_key_zero},
		{"debug-child", debug_child},
		{"debugged-by-child", be_debugged_by_child},
		{"crash-reporter", report_crash},
	};

	CHECK(argc == 3);
	find_scenario(steps, COUNT(steps), argv[1])->run();
	checkpoint("ready");
	find_scenario(steps, COUNT(steps), argv[2])->run();
	fill(marks, COUNT(marks));
	checkpoint("worked");
	return 0;
}
