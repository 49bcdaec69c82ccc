/*
 * Obeys commands, first its arguments and then lines on stdin. After the arguments it says "ready",
 * and after each line "done". Every command ends by filling `secret`.
 */
#include "target.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

volatile uint64_t secret[8];

static long number(char **text)
{
	return strtol(*text, text, 10);
}

/* ids RUID EUID SUID RGID EGID SGID: for the calling thread, which keeps no capability. */
static void set_ids(char *text)
{
	long ids[6];

	for (size_t i = 0; i < COUNT(ids); i++)
		ids[i] = number(&text);
	CHECK(syscall(SYS_setgroups, 0, NULL) == 0);
	CHECK(syscall(SYS_setresgid, ids[3], ids[4], ids[5]) == 0);
	CHECK(syscall(SYS_setresuid, ids[0], ids[1], ids[2]) == 0);
	CHECK(prctl(PR_SET_DUMPABLE, 1) == 0);
}

static void keep_capabilities(char *text)
{
	CHECK(prctl(PR_SET_KEEPCAPS, number(&text)) == 0);
}

static void set_dumpable(char *text)
{
	CHECK(prctl(PR_SET_DUMPABLE, number(&text)) == 0);
}

static void set_name(char *text)
{
	CHECK(prctl(PR_SET_NAME, text) == 0);
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void add_threads(char *text)
{
	for (long count = number(&text); count > 0; count--)
		start_thread(idle, NULL);
}

static void tell_privilege(char *text __attribute__((unused)))
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2] = {0};

	CHECK(syscall(SYS_capget, &header, sets) == 0);
	SAY("privilege %u %u", geteuid(), sets[0].permitted);
}

/* exec PATH: another copy of this program, which first tells its privilege. */
static void run(char *path)
{
	execl(path, path, "privilege", NULL);
	CHECK(false);
}

static void run_in_child(char *path)
{
	pid_t child = fork();

	if (child == 0) {
		close(STDIN_FILENO);
		CHECK(freopen("/dev/null", "r", stdin));
		run(path);
	}
	await_success(child);
}

/* A child with this very pid, which waits for ever. */
static void take_pid(char *text)
{
	pid_t pid = number(&text);
	struct clone_args how = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
	long child = syscall(SYS_clone3, &how, sizeof(how));

	if (child == 0) {
		if (*text)
			set_ids(text);
		idle(NULL);
	}
	CHECK(child == pid);
}

static void filter_call(uint32_t call, uint32_t verdict)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) ==
	      0);
}

/* forbid NUMBER: that system call kills the process from now on. */
static void forbid(char *text)
{
	filter_call(number(&text), SECCOMP_RET_KILL_PROCESS);
}

/* fake NUMBER: that system call returns 0, and does nothing, from now on. */
static void fake(char *text)
{
	filter_call(number(&text), SECCOMP_RET_ERRNO);
}

static void ignore_signal(char *text)
{
	signal(number(&text), SIG_IGN);
}

static void wait_for_ever(char *text)
{
	idle(text);
}

/* Waits in a call that a ptrace stop would end with EINTR. */
static void await_input(char *text __attribute__((unused)))
{
	struct epoll_event event = {.events = EPOLLIN};
	int poller = epoll_create1(0);

	CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
	CHECK(epoll_wait(poller, &event, 1, -1) == 1);
}

static void make_syscalls(char *text)
{
	for (long count = number(&text); count > 0; count--)
		syscall(SYS_getppid);
}

/* Overwrites all memory that is shared with the tracer. */
static void scribble(char *text __attribute__((unused)))
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int found = 0;

	while (fgets(line, sizeof(line), maps)) {
		char *rest, *start = (char *)strtoul(line, &rest, 16);
		size_t size = (char *)strtoul(rest + 1, &rest, 16) - start;

		if (strncmp(rest, " rw-s", 5) != 0 || !strstr(rest, "memfd:"))
			continue;
		found++;
		memset(start, 0xa5, size);
	}
	CHECK(found);
	fclose(maps);
}

static const struct {
	const char *name;
	void (*run)(char *text);
} commands[] = {
	{"ids", set_ids},
	{"keepcaps", keep_capabilities},
	{"dumpable", set_dumpable},
	{"name", set_name},
	{"threads", add_threads},
	{"privilege", tell_privilege},
	{"exec", run},
	{"spawn", run_in_child},
	{"pid", take_pid},
	{"forbid", forbid},
	{"epoll", await_input},
	{"syscalls", make_syscalls},
	{"scribble", scribble},
	{"fake", fake},
	{"ignore", ignore_signal},
	{"pause", wait_for_ever},
};

static void obey(char *line)
{
	const char *name = strsep(&line, " ");

	for (size_t i = 0; i < COUNT(commands); i++) {
		if (strcmp(name, commands[i].name) == 0)
			commands[i].run(line ? line : "");
	}
	fill(secret, COUNT(secret));
}

int main(int argc, char **argv)
{
	char line[256];

	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	SAY("ready");
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
		SAY("done");
	}
	return 0;
}
