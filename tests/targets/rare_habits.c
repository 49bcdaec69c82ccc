/* Legal things that few programs do. Each scenario fills `marks` afterwards. */
#include "target.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <ucontext.h>

volatile uint64_t marks[8];

static void odd_branches(void)
{
	uint64_t sum = 0;

	__asm__ volatile("lea -128(%%rsp), %%rsp\n"
			 /* A return that pops an argument, and one to an address never called. */
			 "push $5; call 1f; jmp 2f; 1: add 8(%%rsp), %0; ret $8\n"
			 "2: push $3f; ret; ud2\n"
			 /* A call that only learns its own address. */
			 "3: call 4f; 4: pop %%rcx; sub $4b, %%rcx; add %%rcx, %0\n"
			 /* Counting in ecx alone, and jumping over a lock prefix. */
			 "movabs $0x100000003, %%rcx; 5: inc %0; addr32 loop 5b\n"
			 "movabs $0x100000000, %%rcx; jecxz 6f + 1; 6: lock incq -8(%%rsp)\n"
			 "push $7f; notrack jmp *(%%rsp); 7: pop %%rcx\n"
			 "push $8f; call *(%%rsp); 8: add $16, %%rsp\n"
			 "lea 128(%%rsp), %%rsp"
			 : "+r"(sum)
			 :
			 : "rcx", "memory", "cc");
	CHECK(sum == 8);
}

/* The call's stop shows only where it ends. The second jumps over the prefix of the first. */
static APART void prefixed_syscall(void)
{
	long result = SYS_getppid, again = 1;

	__asm__ volatile(".globl prefixed; prefixed: .byte 0x3e, 0x48; 1: syscall\n"
			 "dec %1; js 2f; mov %2, %%eax; jmp 1b; 2:"
			 : "+a"(result), "+r"(again)
			 : "i"(SYS_getppid)
			 : "rcx", "r11", "memory", "cc");
	CHECK(result == getppid());
}

static void far_returns(void)
{
	__asm__ volatile("lea -128(%%rsp), %%rsp\n"
			 "mov %%cs, %%eax; push %%rax; push $1f; lretq\n"
			 "1: mov %%rsp, %%rdx; mov %%ss, %%ecx\n"
			 "push %%rcx; push %%rdx; pushf; push %%rax; push $2f; iretq\n"
			 "2: lea 128(%%rsp), %%rsp"
			 :
			 :
			 : "rax", "rcx", "rdx", "memory");
}

static void no_stack(void)
{
	__asm__ volatile("mov %%rsp, %%rdx; xor %%esp, %%esp; mov $100, %%ecx; mov $1f, %%esi\n"
			 "2: jmp *%%rsi; 1: mov (%%rdx), %%rax; dec %%ecx; jnz 2b\n"
			 "mov $39, %%eax; syscall; mov %%rdx, %%rsp"
			 :
			 :
			 : "rax", "rcx", "rdx", "rsi", "r11", "memory", "cc");
}

static sigjmp_buf escape;

static void jump_out(int number, siginfo_t *info, void *context)
{
	CHECK(number && info && context);
	siglongjmp(escape, 1);
}

static void legacy_syscall(void)
{
	long pid;

	handle(SIGSEGV, jump_out, 0);
	require(sigsetjmp(escape, 1) == 0);
	__asm__ volatile("int $0x80" : "=a"(pid) : "a"(20) : "r8", "r9", "r10", "r11", "memory");
	CHECK(pid == getpid());
}

static ucontext_t caller, coroutine;
static volatile int turns;

static void take_turns(void)
{
	for (;; turns++)
		CHECK(swapcontext(&coroutine, &caller) == 0);
}

static void coroutines(void)
{
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack =
		(stack_t){.ss_sp = map_pages(4, PROT_READ | PROT_WRITE), .ss_size = 4 * PAGE};
	makecontext(&coroutine, take_turns, 0);
	while (turns < 10)
		CHECK(swapcontext(&caller, &coroutine) == 0);
}

/* With protection keys, the CPU can run this page but no load can read it. */
static void execute_only(void)
{
	static const uint8_t code[] = {0xb8, 42, 0, 0, 0, 0xc3};
	void *page = memcpy(map_pages(1, PROT_READ | PROT_WRITE), code, sizeof(code));

	CHECK(mprotect(page, PAGE, PROT_EXEC) == 0);
	CHECK(((int (*)(void))page)() == 42);
}

static void thread_pointer(void)
{
	static uint64_t block[2] = {0, 77};
	uint64_t old, seen;

	require(getauxval(AT_HWCAP2) & 2);
	__asm__ volatile("rdfsbase %0; wrfsbase %2; mov %%fs:8, %1; wrfsbase %0"
			 : "=&r"(old), "=&r"(seen)
			 : "r"(block)
			 : "memory");
	CHECK(seen == 77);
	SAY("read %p", (void *)&block[1]);
}

static void carry_on(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGTRAP && info && context);
}

static void rare_instructions(void)
{
	uint64_t bits[2] = {0};

	handle(SIGTRAP, carry_on, 0);
	__asm__ volatile("int3; mov %%ss, %%eax; mov %%eax, %%ss; nop; lock btsq %1, %0"
			 : "+m"(bits)
			 : "r"(65L)
			 : "rax", "cc");
	CHECK(bits[1] == 2);
	handle(SIGILL, jump_out, 0);
	if (sigsetjmp(escape, 1) == 0)
		__asm__ volatile("xbegin 1f; xend; 1:" : : : "rax", "memory");
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

/* libc carries this out with a signal to every thread. */
static void set_ids(void)
{
	start_thread(idle, NULL);
	CHECK(setuid(getuid()) == 0);
}

static atomic_int ticks;

static void on_tick(int number, siginfo_t *info, void *context)
{
	extern const char __executable_start[], etext[];
	const char *pc = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	CHECK(number == SIGPROF && info && pc >= __executable_start && pc < etext);
	ticks++;
}

static void profiled(void)
{
	handle(SIGPROF, on_tick, 0);
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL) == 0);
	while (ticks < 4)
		odd_branches();
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL) == 0);
}

static void debugger(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0);
	CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	CHECK(ptrace(PTRACE_CONT, child, NULL, NULL) == 0);
	await_success(child);
}

/* Takes all the address space between the heap and the libraries, as emulators and runtimes do. */
static void clear_address_space(void)
{
	char *start = (char *)(1UL << 32), *end = (char *)(0x70UL << 40);

	CHECK(mmap(start, end - start, PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == start);
	odd_branches();
	CHECK(munmap(start, end - start) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario habits[] = {
		{"odd-branches", odd_branches},
		{"prefixed-syscall", prefixed_syscall},
		{"far-returns", far_returns},
		{"no-stack", no_stack},
		{"legacy-syscall", legacy_syscall},
		{"coroutines", coroutines},
		{"execute-only", execute_only},
		{"thread-pointer", thread_pointer},
		{"rare-instructions", rare_instructions},
		{"set-ids", set_ids},
		{"profiled", profiled},
		{"debugger", debugger},
		{"clear-address-space", clear_address_space},
	};

	CHECK(argc == 2);
	checkpoint("ready");
	find_scenario(habits, COUNT(habits), argv[1])->run();
	fill(marks, COUNT(marks));
	checkpoint("worked");
	return 0;
}
