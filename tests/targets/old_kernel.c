/*
 * Preloaded into tracerd and trace-attach, this takes from them the kernel facilities that
 * $TRACERD_LACKS names; "all" is all that Linux 4.18 lacks. A seccomp filter gives the old kernel's
 * errors, and a launched command inherits it. What a filter cannot see is done to libc's functions.
 */
#include "target.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#define LAST_CALL_OF_4_18 334
#define ANY (-1)
#define REMOVE_ON_EXEC (UINT64_C(1) << 36)
#define FORMAT_LOST (1 << 4)

static const struct {
	const char *name;
	unsigned call;
	int argument;
	unsigned value, error;
} denials[] =
	{
		{"pidfd_open", 434, ANY, 0, ENOSYS},
		{"close_range", 436, ANY, 0, ENOSYS},
		{"pidfd_getfd", 438, ANY, 0, ENOSYS},
		{"quotactl_fd", 443, ANY, 0, ENOSYS},
		{"PTRACE_GET_SYSCALL_INFO", SYS_ptrace, 0, 0x420e, EIO},
		{"PTRACE_GET_RSEQ_CONFIGURATION", SYS_ptrace, 0, 0x420f, EIO},
		{"PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG", SYS_ptrace, 0, 0x4211, EIO},
		{"SO_PEERPIDFD", SYS_getsockopt, 2, 77, ENOPROTOOPT},
},
  too_old[] = {
	  {"SO_PEERGROUPS", SYS_getsockopt, 2, 59, ENOPROTOOPT},
};

static bool is_named(const char *name)
{
	const char *names = getenv("TRACERD_LACKS"), *program = program_invocation_short_name;

	return (strcmp(program, "tracerd") == 0 || strcmp(program, "trace-attach") == 0) && names &&
	       strstr(names, name);
}

static bool lacks(const char *name)
{
	return is_named("all") || is_named(name);
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ADD(...) (*end++ = (struct sock_filter)__VA_ARGS__)

static struct sock_filter *deny(struct sock_filter *end, __typeof__(*denials) *denial)
{
	ADD(LOAD(nr));
	ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial->call, 0, denial->argument == ANY ? 1 : 3));
	if (denial->argument != ANY) {
		ADD(LOAD(args[denial->argument]));
		ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial->value, 0, 1));
	}
	ADD(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | denial->error));
	return end;
}

__attribute__((constructor)) static void install_filter(void)
{
	struct sock_filter code[8 * COUNT(denials)], *end = code;

	for (size_t i = 0; i < COUNT(denials); i++)
		if (lacks(denials[i].name))
			end = deny(end, &denials[i]);
	if (is_named(too_old->name))
		end = deny(end, too_old);
	if (lacks("newer_calls")) {
		ADD(LOAD(nr));
		ADD(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_CALL_OF_4_18, 0, 1));
		ADD(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
	}
	if (end == code)
		return;
	ADD(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
	CHECK(geteuid() == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){end - code, code}) ==
	      0);
}

static long (*real_syscall)(long, ...);
static bool hides_filter_count, hides_saved_mask;

__attribute__((constructor(101))) static void prepare(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	hides_filter_count = lacks("Seccomp_filters");
	hides_saved_mask = lacks("saved_sigmask");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
long syscall(long number, ...)
{
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (!real_syscall)
		prepare();

	const struct perf_event_attr *event = (void *)words[0];

	/* The flags follow the format. */
	if (number == SYS_perf_event_open &&
	    ((event->read_format & FORMAT_LOST && lacks("PERF_FORMAT_LOST")) ||
	     (((const uint64_t *)event)[5] & REMOVE_ON_EXEC && lacks("remove_on_exec")))) {
		errno = EINVAL;
		return -1;
	}
	return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

ssize_t __read_chk(int fd, void *bytes, size_t size, size_t room)
{
	static const char label[] = "\nSeccomp_filters:";
	ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
	ssize_t count = real(fd, bytes, size < room ? size : room);
	char *found =
		hides_filter_count && count > 0 ? memmem(bytes, count, label, strlen(label)) : NULL;

	if (found)
		found[1] = 'X';
	return count;
}

ssize_t read(int fd, void *bytes, size_t size) __attribute__((alias("plain_read")));

__attribute__((used)) static ssize_t plain_read(int fd, void *bytes, size_t size)
{
	return __read_chk(fd, bytes, size, size);
}

static uint64_t mask_in_force(pid_t tid)
{
	char text[4096] = "";

	snprintf(text, sizeof(text), "/proc/%d/status", tid);

	int fd = open(text, O_RDONLY | O_CLOEXEC);
	const char *line =
		pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, "SigBlk:") : NULL;

	close(fd);
	return line ? strtoull(line + strlen("SigBlk:"), NULL, 16) : 0;
}

/*
 * Before Linux 5.1 a tracer gets the mask that a call like ppoll has put in force, and the thread's
 * own comes back when it runs on, whatever the tracer has set.
 */
long ptrace(enum __ptrace_request request, ...)
{
	static pid_t in_call;
	static uint64_t own_mask;
	va_list arguments;

	va_start(arguments, request);

	pid_t tid = va_arg(arguments, pid_t);
	void *address = va_arg(arguments, void *);
	uint64_t *data = va_arg(arguments, uint64_t *);
	long (*real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");

	va_end(arguments);
	if (in_call && tid == in_call &&
	    (request == PTRACE_SYSCALL || request == PTRACE_CONT || request == PTRACE_DETACH)) {
		real(PTRACE_SETSIGMASK, tid, sizeof(own_mask), &own_mask);
		in_call = 0;
	}

	long result = real(request, tid, address, data);

	if (hides_saved_mask && request == PTRACE_GETSIGMASK && result == 0 &&
	    mask_in_force(tid) != *data) {
		in_call = tid;
		own_mask = *data;
		*data = mask_in_force(tid);
	}
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
