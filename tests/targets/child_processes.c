/*
 * Makes a child in each way. The parent fills half of `parent_marks` before and half after, and the
 * child fills `child_marks`. Prints "pids PARENT CHILD".
 */
#include "target.h"

#include <asm/prctl.h>
#include <linux/sched.h>
#include <sched.h>
#include <spawn.h>

volatile uint64_t parent_marks[64], child_marks[64];
static char *const child_command[] = {"/proc/self/exe", "child", NULL};

static int be_child(void *unused)
{
	uint64_t gs_base = 1;

	(void)unused;
	fill(child_marks, COUNT(child_marks));
	CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &gs_base) == 0 && gs_base == 0);
	_exit(0);
}

static pid_t as_child_if_zero(pid_t pid)
{
	return pid == 0 ? be_child(NULL) : pid;
}

static pid_t by_fork(void)
{
	return as_child_if_zero(fork());
}

static pid_t by_vfork(void)
{
	pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (pid == 0) {
		execv(child_command[0], child_command);
		_exit(1);
	}
	return pid;
}

static pid_t by_posix_spawn(void)
{
	pid_t pid;

	CHECK(posix_spawn(&pid, child_command[0], NULL, NULL, child_command, environ) == 0);
	return pid;
}

/* As Go does: the child borrows the parent's memory and its very stack. */
static pid_t by_stackless_clone(void)
{
	long pid;

	__asm__ volatile("syscall"
			 : "=a"(pid)
			 : "a"(SYS_clone), "D"(CLONE_VM | CLONE_VFORK | SIGCHLD), "S"(0)
			 : "rcx", "r11", "memory");
	return as_child_if_zero(pid);
}

/* The child shares the memory and runs at the same time, but is no thread. */
static pid_t by_shared_memory_clone(void)
{
	static _Alignas(16) char stack[64 * 1024];

	return clone(be_child, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
}

/* With no exit signal, ptrace reports a new process as it does a thread. */
static pid_t by_silent_clone(void)
{
	return as_child_if_zero(syscall(SYS_clone, 0, NULL, NULL, NULL, 0));
}

static pid_t by_clone3(void)
{
	struct clone_args arguments = {.exit_signal = SIGCHLD};
	pid_t pid = syscall(SYS_clone3, &arguments, sizeof(arguments));

	/* Container filters answer ENOSYS, and libc then does the same. */
	return pid < 0 && errno == ENOSYS ? by_fork() : as_child_if_zero(pid);
}

static pid_t after_failed_clone3(void)
{
	struct clone_args arguments = {.flags = CLONE_THREAD};

	CHECK(syscall(SYS_clone3, &arguments, sizeof(arguments)) == -1);
	CHECK(syscall(SYS_clone3, NULL, sizeof(arguments)) == -1);
	return by_fork();
}

/* ptrace never hears of this child. */
static pid_t by_untraced_clone(void)
{
	return as_child_if_zero(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, NULL, NULL, NULL, 0));
}

static volatile pid_t forked_in_handler;

static void fork_and_return(int number, siginfo_t *info, void *context)
{
	CHECK(number && info && context);
	forked_in_handler = fork();
}

/* The child returns through a signal frame that was built in the parent. */
static pid_t by_fork_in_handler(void)
{
	handle(SIGUSR1, fork_and_return, 0);
	raise(SIGUSR1);
	return as_child_if_zero(forked_in_handler);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		pid_t (*start)(void);
	} ways[] = {
		{"fork", by_fork},
		{"vfork", by_vfork},
		{"posix-spawn", by_posix_spawn},
		{"stackless-clone", by_stackless_clone},
		{"shared-memory-clone", by_shared_memory_clone},
		{"silent-clone", by_silent_clone},
		{"clone3", by_clone3},
		{"failed-clone3", after_failed_clone3},
		{"untraced-clone", by_untraced_clone},
		{"fork-in-handler", by_fork_in_handler},
	};
	pid_t child = -1;

	CHECK(argc == 2);
	if (strcmp(argv[1], "child") == 0)
		be_child(NULL);
	fill(parent_marks, 32);
	for (size_t i = 0; i < COUNT(ways); i++)
		if (strcmp(ways[i].name, argv[1]) == 0)
			child = ways[i].start();
	fill(parent_marks + 32, 32);
	await_success(child);
	SAY("pids %d %d", getpid(), child);
	return 0;
}
