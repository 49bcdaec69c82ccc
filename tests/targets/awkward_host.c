/*
 * Makes itself a hard place for a code cache, either before it says "ready" (argv[2] is `early`) or
 * after. Then it fills `marks`, says "worked", and fills them once more after the next line.
 * `awkward_host contain COMMAND...` runs a command under a filter like a container's.
 */
#include "target.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

volatile uint64_t marks[8];
uint64_t segment[4];
static bool uses_gs;

static void filter(const int *numbers, size_t count, uint32_t listed, uint32_t others)
{
	struct sock_filter code[32] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};

	for (size_t i = 0; i < count; i++)
		code[1 + i] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, numbers[i], count - i, 0);
	code[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET, others);
	code[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){count + 3, code}) == 0);
}

static void kill_on_mapping(void)
{
	static const int calls[] = {SYS_mmap, SYS_munmap, SYS_memfd_create};

	filter(calls, COUNT(calls), SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

static void allow_list(void)
{
	static const int calls[] = {SYS_read, SYS_write, SYS_exit};

	filter(calls, COUNT(calls), SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

static void strict(void)
{
	/* The kernel refuses it to a process that already has a filter. */
	require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
}

static void container(void)
{
	static const int calls[] = {
		SYS_kexec_load,	 SYS_mount, SYS_reboot,		 SYS_swapon,	 SYS_bpf,
		SYS_pidfd_getfd, SYS_kcmp,  SYS_perf_event_open, SYS_move_pages, SYS_unshare};

	filter(calls, COUNT(calls), SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
}

static bool (*is_intact)(void);

static void on_dispatch(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	CHECK(false);
}

static bool keeps_its_handler(void)
{
	struct sigaction action;

	return sigaction(SIGSYS, NULL, &action) == 0 && action.sa_sigaction == on_dispatch;
}

/* Any syscall from outside the program's own text raises SIGSYS. */
static void user_dispatch(void)
{
	extern const char __executable_start[], etext[];

	handle(SIGSYS, on_dispatch, 0);
	is_intact = keeps_its_handler;
	require(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, __executable_start,
		      etext - __executable_start, NULL) == 0);
}

static bool keeps_its_signal(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, SIGSYS);
}

static void pending_sigsys(void)
{
	mask_signal(SIG_BLOCK, SIGSYS);
	CHECK(kill(getpid(), SIGSYS) == 0);
	is_intact = keeps_its_signal;
}

static uint64_t answer(void)
{
	return 42;
}

static void fill_segment(void)
{
	segment[1] = 0x1234;
	segment[2] = (uint64_t)answer;
	uses_gs = true;
}

static void gs_by_syscall(void)
{
	fill_segment();
	CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, segment) == 0);
}

static void require_gs_instructions(void)
{
	require(getauxval(AT_HWCAP2) & 2);
}

static void gs_by_instruction(void)
{
	require_gs_instructions();
	fill_segment();
	__asm__ volatile("wrgsbase %0" : : "r"(segment) : "memory");
}

static void gs_unused(void)
{
	uint64_t base = 1;

	require_gs_instructions();
	CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == 0);
	__asm__ volatile("rdgsbase %0" : "=r"(base));
	CHECK(base == 0);
	segment[0] = 7;
	__asm__ volatile("mov %%gs:segment, %0" : "=r"(base) : : "memory");
	CHECK(base == 7);
}

static void no_descriptors(void)
{
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
}

static void no_address_space(void)
{
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){PAGE, PAGE}) == 0);
}

/* Growing a memfd past this limit raises SIGXFSZ. */
static void no_file_size(void)
{
	CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE, PAGE}) == 0);
}

static void no_new_executable_memory(void)
{
	enum {
		SET_MDWE = 65,
		REFUSE_EXEC_GAIN = 1
	};

	require(prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) == 0);
}

static void closed_descriptors(void)
{
	CHECK(close_range(3, ~0U, 0) == 0);
	CHECK(open("/dev/null", O_RDONLY) == 3);
}

/* dprintf() makes syscalls that the strictest filters forbid. */
static void plain_checkpoint(const char *line)
{
	CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
	await_line();
}

static void work(void)
{
	if (uses_gs) {
		volatile __seg_gs uint64_t *slots = 0;

		CHECK(slots[1] == 0x1234);
		CHECK(((uint64_t(*)(void))slots[2])() == 42);
	}
	fill(marks, COUNT(marks));
}

/* Inlined, as no function that was called before this may return after it. */
__attribute__((always_inline)) static inline void enable_shadow_stack(void)
{
	enum {
		SHSTK_ENABLE = 0x5001,
		SHSTK = 1
	};
	long result;

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(SYS_arch_prctl), "D"(SHSTK_ENABLE), "S"(SHSTK)
			 : "rcx", "r11", "memory");
	require(result == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario obstacles[] = {
		{"kill-on-mapping", kill_on_mapping},
		{"allow-list", allow_list},
		{"strict", strict},
		{"container", container},
		{"user-dispatch", user_dispatch},
		{"pending-sigsys", pending_sigsys},
		{"gs-by-syscall", gs_by_syscall},
		{"gs-by-instruction", gs_by_instruction},
		{"gs-unused", gs_unused},
		{"no-descriptors", no_descriptors},
		{"no-address-space", no_address_space},
		{"no-file-size", no_file_size},
		{"no-new-executable-memory", no_new_executable_memory},
		{"closed-descriptors", closed_descriptors},
	};

	CHECK(argc >= 3);
	if (strcmp(argv[1], "contain") == 0) {
		container();
		return execv(argv[2], argv + 2);
	}

	bool early = strcmp(argv[2], "early") == 0;

	if (!early)
		plain_checkpoint("ready\n");
	if (strcmp(argv[1], "shadow-stack") == 0)
		enable_shadow_stack();
	else
		find_scenario(obstacles, COUNT(obstacles), argv[1])->run();
	if (early)
		plain_checkpoint("ready\n");
	work();
	plain_checkpoint("worked\n");
	work();
	CHECK(!is_intact || is_intact());
	plain_checkpoint("ok\n");
	return syscall(SYS_exit, 0);
}
