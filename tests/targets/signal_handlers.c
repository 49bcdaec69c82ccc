/* Signal delivery as programs rely on it. Handlers write to `marks`, to show that they are traced.
 */
#include "target.h"

#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <ucontext.h>

volatile uint64_t marks[64];
static volatile int calls;
static sigjmp_buf escape;
static char alternate[64 * 1024];

static void mark(void)
{
	marks[calls++] = 1;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	CHECK(context && info->si_signo == number);
	mark();
}

static void on_queued(int number, siginfo_t *info, void *context)
{
	CHECK(info->si_code == SI_QUEUE && info->si_pid == getpid() && info->si_uid == getuid());
	CHECK(info->si_value.sival_int == calls);
	CHECK(is_blocked(number));
	on_signal(number, info, context);
}

static void queued(void)
{
	handle(SIGRTMIN, on_queued, 0);
	mask_signal(SIG_BLOCK, SIGRTMIN);
	for (int i = 0; i < 20; i++)
		CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
	CHECK(calls == 0);
	mask_signal(SIG_UNBLOCK, SIGRTMIN);
	CHECK(calls == 20);
}

static void on_nested(int number, siginfo_t *info, void *context)
{
	on_signal(number, info, context);
	if (calls < 5)
		raise(number);
	mark();
}

static void nested(void)
{
	handle(SIGUSR1, on_nested, SA_NODEFER);
	raise(SIGUSR1);
	CHECK(calls == 10);
}

/* The kernel builds the second frame on top of the first before any handler has run. */
static void simultaneous(void)
{
	sigset_t none;

	sigemptyset(&none);
	for (int number = SIGRTMIN; number < SIGRTMIN + 3; number++) {
		handle(number, on_signal, 0);
		mask_signal(SIG_BLOCK, number);
		raise(number);
	}
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	CHECK(calls == 3);
}

static void start_timer(long microseconds)
{
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL) ==
	      0);
}

extern const char endless_loop[], endless_loop_end[];

static void on_alarm_in_loop(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	if (registers[REG_R12] != 0x1234) {
		start_timer(5000);
		return;
	}
	CHECK(registers[REG_RIP] >= (greg_t)endless_loop);
	CHECK(registers[REG_RIP] < (greg_t)endless_loop_end);
	CHECK(registers[REG_RAX] == 1 && registers[REG_RCX] == 2 && registers[REG_RDX] == 3);
	CHECK(!(registers[REG_EFL] & 0x100));
	registers[REG_RIP] = (greg_t)endless_loop_end;
	registers[REG_RAX] = 42;
	registers[REG_R12] = 0;
	on_signal(number, info, context);
}

__attribute__((noinline)) static long spin_until_redirected(void)
{
	long result;

	__asm__ volatile("mov $1, %%eax; mov $2, %%ecx; mov $3, %%edx\n"
			 "lea endless_loop(%%rip), %%rsi; mov $0x1234, %%r12d\n"
			 "endless_loop: mov (%%rsp), %%rdi; mov (%%rsi), %%rdi; jmp *%%rsi\n"
			 "endless_loop_end:"
			 : "=a"(result)
			 :
			 : "rcx", "rdx", "rsi", "rdi", "r12", "memory");
	return result;
}

static void edited_context(void)
{
	handle(SIGALRM, on_alarm_in_loop, 0);
	for (int i = 0; i < 30; i++) {
		start_timer(500 + 37 * i);
		CHECK(spin_until_redirected() == 42);
	}
}

static void on_signal_escape(int number, siginfo_t *info, void *context)
{
	on_signal(number, info, context);
	siglongjmp(escape, 1);
}

static void long_jump(void)
{
	handle(SIGUSR1, on_signal_escape, 0);
	sigsetjmp(escape, 1);
	if (calls < 10)
		raise(SIGUSR1);
	CHECK(calls == 10 && !is_blocked(SIGUSR1));
}

static void use_alternate_stack(void)
{
	CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof(alternate)}, NULL) == 0);
}

static void stack_overflow(void)
{
	char *stack = map_pages(2, PROT_READ | PROT_WRITE);

	CHECK(mprotect(stack, PAGE, PROT_NONE) == 0);
	use_alternate_stack();
	handle(SIGSEGV, on_signal_escape, SA_ONSTACK);
	if (!sigsetjmp(escape, 1))
		__asm__ volatile("mov %0, %%rsp; 1: call 1b" : : "r"(stack + PAGE + 256));
	CHECK(calls == 1);
}

static void on_alternate_stack(int number, siginfo_t *info, void *context)
{
	char *here = __builtin_frame_address(0);

	CHECK(here > alternate && here < alternate + sizeof(alternate));
	on_signal(number, info, context);
	checkpoint("handling");
	CHECK(is_blocked(number));
}

static void alternate_stack(void)
{
	use_alternate_stack();
	handle(SIGUSR1, on_alternate_stack, SA_ONSTACK);
	checkpoint("ready");
	for (int i = 1; i <= 3; i++) {
		raise(SIGUSR1);
		CHECK(calls == i && !is_blocked(SIGUSR1));
	}
}

static void one_shot(void)
{
	struct sigaction action;

	handle(SIGUSR1, on_signal, SA_RESETHAND);
	raise(SIGUSR1);
	CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void suspended(void)
{
	sigset_t none;

	sigemptyset(&none);
	handle(SIGUSR1, on_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	CHECK(sigsuspend(&none) == -1 && errno == EINTR && is_blocked(SIGUSR1));
	raise(SIGUSR1);
	CHECK(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &none) == -1);
	CHECK(errno == EINTR && is_blocked(SIGUSR1) && calls == 2);
}

static void on_signal_announce(int number, siginfo_t *info, void *context)
{
	on_signal(number, info, context);
	SAY("handled");
}

/* The test sends one signal into each call. */
static void interrupted(void)
{
	struct timespec left = {0};
	char byte;

	handle(SIGUSR1, on_signal_announce, SA_RESTART);
	SAY("waiting %d", SYS_epoll_wait);
	CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) == -1 &&
	      errno == EINTR);
	SAY("waiting %d", SYS_clock_nanosleep);
	CHECK(nanosleep(&(struct timespec){.tv_sec = 1000}, &left) == -1 && errno == EINTR);
	CHECK(left.tv_sec > 500);
	handle(SIGUSR1, on_signal_announce, 0);
	SAY("waiting %d", SYS_read);
	CHECK(read(STDIN_FILENO, &byte, 1) == -1 && errno == EINTR);
	handle(SIGUSR1, on_signal_announce, SA_RESTART);
	SAY("waiting %d", SYS_read);
	CHECK(read(STDIN_FILENO, &byte, 1) == 0);
}

static void terminal_stop(void)
{
	handle(SIGTSTP, on_signal_announce, SA_RESTART);
	checkpoint("ready");
}

static void fatal(void)
{
	mark();
	raise(SIGUSR2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"queued", queued},
		{"nested", nested},
		{"simultaneous", simultaneous},
		{"edited-context", edited_context},
		{"long-jump", long_jump},
		{"stack-overflow", stack_overflow},
		{"alternate-stack", alternate_stack},
		{"one-shot", one_shot},
		{"suspended", suspended},
		{"interrupted", interrupted},
		{"terminal-stop", terminal_stop},
		{"fatal", fatal},
	};

	CHECK(argc == 2);
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
