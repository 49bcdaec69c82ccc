#include "daemon/root/ptracer.h"

#include "common/cleanup.h"
#include "common/kernel.h"
#include "common/syscalls.h"
#include "common/x86/registers.h"
#include "daemon/common/probe.h"
#include "daemon/common/sequence.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/rseq.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define STOP_TIMEOUT_SECONDS 10
#define MAX_ATTEMPTS 1000
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define POLL_US 1000
#define VDSO_SEARCH_SIZE 8192
#define OR_ASK ", or ask the administrator for kernel.yama.ptrace_scope=0"

struct injection {
	const struct rights *rights;
	int directory;
	pid_t tid, worker;
	bool seccomp_vouched;
	struct user_regs_struct saved;
	uint64_t site; /* of a syscall instruction */
	int stop;      /* the signal, and the ptrace event above it */
	bool hijacked; /* the thread has our registers */
};

static bool is_signal(const struct injection *injection)
{
	return injection->stop >> 8 == 0 && injection->stop != SYSCALL_STOP;
}

/* WNOWAIT leaves a signal with the thread, so that it is delivered if we exit. */
static bool await_stop(struct injection *injection, GError **error)
{
	const struct timespec patience = {.tv_sec = STOP_TIMEOUT_SECONDS};
	siginfo_t info = {0};
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	while (waitid(P_ALL, 0, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
	       info.si_pid == 0) {
		if (sigtimedwait(&child, NULL, &patience) < 0 && errno == EAGAIN &&
		    !injection->hijacked)
			return fail(error, ERROR_FAILED,
				    "thread %d is stuck in the kernel; try again once it runs",
				    injection->tid);
	}
	if (info.si_code != CLD_TRAPPED)
		return fail(error, ERROR_GONE, "thread %d has exited", injection->tid);
	injection->stop = info.si_status;
	if (injection->stop >> 8 == PTRACE_EVENT_EXEC)
		return fail(error, ERROR_REFUSED,
			    "the process ran another program while tracerd attached; try again");
	return true;
}

static bool resume(struct injection *injection, enum __ptrace_request how, long signal,
		   GError **error)
{
	if (ptrace(how, injection->tid, 0, signal) < 0)
		return fail_errno(error, "cannot resume thread %d", injection->tid);
	return await_stop(injection, error);
}

static bool check_thread(const struct injection *injection, GError **error)
{
	struct task_status status, ours;

	if (!probe_thread(injection->rights, injection->directory, injection->tid, &status,
			  error) ||
	    !task_status_of(getpid(), &ours, error))
		return false;
	if (status.tracer != getpid())
		return fail(error, ERROR_GONE, "thread %d has exited", injection->tid);
	if (status.namespace_depth != ours.namespace_depth)
		return fail(
			error, ERROR_REFUSED,
			"kernel.yama.ptrace_scope is 1, and process %d cannot name tracerd as "
			"its tracer from inside a pid namespace; trace it as root, or launch it "
			"with trace-attach inside its container" OR_ASK,
			status.pid);
	if (status.seccomp_mode && !injection->seccomp_vouched)
		return fail(error, ERROR_REFUSED,
			    "kernel.yama.ptrace_scope is 1, and the seccomp filter of process %d "
			    "might kill it for naming tracerd as its tracer; launch it with "
			    "`trace-attach -- COMMAND`, or pass --trust-seccomp" OR_ASK,
			    status.pid);
	return true;
}

/* Any stop cancels an interrupt, so one is asked for again behind each signal. */
static bool hold(struct injection *injection, GError **error)
{
	while (is_signal(injection)) {
		ptrace(PTRACE_INTERRUPT, injection->tid, 0, 0);
		if (!resume(injection, PTRACE_CONT, injection->stop, error))
			return false;
	}
	if (!check_thread(injection, error))
		return false;
	if (ptrace(PTRACE_GETREGS, injection->tid, 0, &injection->saved) < 0)
		return fail_errno(error, "cannot read the registers of thread %d", injection->tid);
	return registers_are_64_bit(&injection->saved) ||
	       fail(error, ERROR_UNSUPPORTED, "thread %d runs 32-bit code", injection->tid);
}

static uint64_t peek(const struct injection *injection, uint64_t address)
{
	errno = 0;

	uint64_t word = ptrace(PTRACE_PEEKDATA, injection->tid, address, 0);

	return errno ? 0 : word;
}

static bool is_syscall_at(const struct injection *injection, uint64_t address)
{
	return (peek(injection, address) & 0xffff) == 0x050f;
}

static uint64_t vdso_address(const struct injection *injection)
{
	g_autoptr(GString) vector = proc_read(injection->directory, "auxv", 4096);
	uint64_t entry[2];

	for (size_t at = 0; vector && at + sizeof(entry) <= vector->len; at += sizeof(entry)) {
		memcpy(entry, vector->str + at, sizeof(entry));
		if (entry[0] == AT_SYSINFO_EHDR)
			return entry[1];
	}
	return 0;
}

/* No code is written: the thread's own last system call serves, or one in the vDSO. */
static bool find_site(struct injection *injection, GError **error)
{
	uint64_t vdso = vdso_address(injection);

	injection->site = injection->saved.rip - SYSCALL_LENGTH;
	if ((int64_t)injection->saved.orig_rax >= 0 && is_syscall_at(injection, injection->site))
		return true;
	for (injection->site = vdso; vdso && injection->site < vdso + VDSO_SEARCH_SIZE;
	     injection->site++) {
		if (is_syscall_at(injection, injection->site))
			return true;
	}
	return fail(error, ERROR_UNSUPPORTED,
		    "thread %d has no vDSO to name its tracer through; launch it with "
		    "`trace-attach -- COMMAND`" OR_ASK,
		    injection->tid);
}

/* Running elsewhere makes the kernel forget a restartable sequence, so we abort it as it would. */
static void abort_sequence(struct injection *injection)
{
	struct __ptrace_rseq_configuration area = {0};

	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, injection->tid, sizeof(area), &area) < 0) {
		g_autofree char *name = g_strdup_printf("task/%d/mem", injection->tid);
		AUTO_CLOSE int memory = openat(injection->directory, name, O_RDONLY | O_CLOEXEC);
		struct user_regs_struct *saved = &injection->saved;

		saved->rip = sequence_seek_abort(memory, saved->fs_base, saved->rip) ?: saved->rip;
	}
	if (!area.rseq_abi_pointer)
		return;

	uint64_t sequence = peek(injection, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs));
	uint64_t start = peek(injection, sequence + offsetof(struct rseq_cs, start_ip));
	uint64_t size = peek(injection, sequence + offsetof(struct rseq_cs, post_commit_offset));

	if (sequence && injection->saved.rip - start < size)
		injection->saved.rip =
			peek(injection, sequence + offsetof(struct rseq_cs, abort_ip));
}

/* The program must not notice our stop. */
static void restart_if_interrupted(struct user_regs_struct *registers)
{
	if (syscall_traits(registers->orig_rax)->wake == WAKE_FAILS &&
	    (long)registers->rax == -EINTR)
		registers->rax = -ERESTARTNOHAND;
}

static bool set_registers(struct injection *injection, bool ours, GError **error)
{
	struct user_regs_struct registers = injection->saved;

	if (ours) {
		registers.rip = injection->site;
		registers.orig_rax = -1; /* no system call to restart */
		registers.rax = SYS_prctl;
		registers.rdi = PR_SET_PTRACER;
		registers.rsi = injection->worker;
		registers.rdx = registers.r10 = registers.r8 = 0;
	}
	injection->hijacked = ours;
	return ptrace(PTRACE_SETREGS, injection->tid, 0, &registers) == 0 ||
	       fail_errno(error, "cannot set the registers of thread %d", injection->tid);
}

/*
 * Another thread can rewrite the code at the site, and so make any call at all. Through int $0x80
 * our number is that of sched_getscheduler, which changes nothing.
 */
static bool is_our_call(const struct injection *injection)
{
	struct user_regs_struct call;

	return ptrace(PTRACE_GETREGS, injection->tid, 0, &call) == 0 &&
	       call.rip == injection->site + SYSCALL_LENGTH && call.orig_rax == SYS_prctl &&
	       call.rdi == PR_SET_PTRACER && call.rsi == (uint64_t)injection->worker;
}

/* A fault of our making, such as syscall user dispatch raises, is not the program's to see. */
static bool is_our_fault(const struct injection *injection)
{
	int signal = injection->stop;
	siginfo_t info = {0};

	ptrace(PTRACE_GETSIGINFO, injection->tid, 0, &info);
	return info.si_code > 0 && (signal == SIGSYS || signal == SIGSEGV || signal == SIGBUS ||
				    signal == SIGILL || signal == SIGTRAP);
}

/* From the entry stop. Detaching makes the kernel look for a system call to restart. */
static bool complete_call(struct injection *injection, GError **error)
{
	struct user_regs_struct after = {.rax = -ESRCH};

	if (!is_our_call(injection))
		return fail(error, ERROR_REFUSED, "thread %d made another call than tracerd's",
			    injection->tid);
	if (!resume(injection, PTRACE_SYSCALL, 0, error) || !check_thread(injection, error))
		return false;
	ptrace(PTRACE_GETREGS, injection->tid, 0, &after);
	if (!set_registers(injection, false, error))
		return false;
	errno = -after.rax;
	if (errno || ptrace(PTRACE_DETACH, injection->tid, 0, 0) < 0)
		return fail_errno(error, "thread %d cannot name its tracer", injection->tid);
	return true;
}

/* A call that our stop could cut short, or whose timeout it would begin again after some time. */
static bool is_in_fragile_call(const struct injection *injection, bool has_just_begun)
{
	g_autofree char *name = g_strdup_printf("task/%d/syscall", injection->tid);
	g_autoptr(GString) text = proc_read(injection->directory, name, 256);
	struct blocked_call call;

	if (!text || !blocked_call_parse(text->str, &call))
		return false;

	const struct syscall_traits *traits = syscall_traits(call.number);
	enum stop_risk risk = syscall_stop_risk(call.number, call.arguments);

	if (risk == RISK_TIMEOUT)
		return !has_just_begun;
	if (risk != RISK_DESCRIPTOR)
		return risk != RISK_NONE && traits->wake != WAKE_UNKNOWN;
	return traits->cargo &&
	       (traits->sends || traits->cargo == CARGO_MESSAGES ||
		(traits->flags_argument && call.arguments[traits->flags_argument] & MSG_WAITALL));
}

static bool await_safe_moment(const struct injection *injection, GError **error)
{
	int64_t give_up = g_get_monotonic_time() + STOP_TIMEOUT_SECONDS * G_USEC_PER_SEC;
	struct task_status now = {0};

	/* One that job control has stopped has been woken already. */
	for (uint64_t switches = UINT64_MAX;
	     task_status_read(injection->directory, injection->tid, &now, NULL) &&
	     g_ascii_tolower(now.state) != 't' &&
	     is_in_fragile_call(injection, now.switches > switches);
	     switches = now.switches) {
		if (g_get_monotonic_time() > give_up)
			return fail(
				error, ERROR_FAILED,
				"kernel.yama.ptrace_scope is 1, and thread %d is blocked in a call "
				"that naming its tracer would disturb; try again once it "
				"runs" OR_ASK,
				injection->tid);
		g_usleep(POLL_US);
	}
	return true;
}

bool ptracer_name(const struct rights *rights, int directory, pid_t tid, pid_t worker,
		  bool seccomp_vouched, GError **error)
{
	struct injection injection = {.rights = rights,
				      .directory = directory,
				      .tid = tid,
				      .worker = worker,
				      .seccomp_vouched = seccomp_vouched};

	if (!check_thread(&injection, error) || !await_safe_moment(&injection, error))
		return false;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (!await_stop(&injection, error))
		return false;
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		if (!hold(&injection, error))
			return false;
		restart_if_interrupted(&injection.saved);
		abort_sequence(&injection);
		if (!set_registers(&injection, false, error) || !find_site(&injection, error) ||
		    !set_registers(&injection, true, error) ||
		    !resume(&injection, PTRACE_SYSCALL, 0, error))
			return false;
		if (injection.stop == SYSCALL_STOP)
			return complete_call(&injection, error);
		/* A signal or a group stop came first, and must find the thread as it was. */
		if (!set_registers(&injection, false, error))
			return false;
		if (is_signal(&injection) && is_our_fault(&injection)) {
			ptrace(PTRACE_DETACH, tid, 0, 0);
			break;
		}
	}
	return fail(error, ERROR_UNSUPPORTED,
		    "thread %d cannot be made to name its tracer; launch it with "
		    "`trace-attach -- COMMAND`" OR_ASK,
		    tid);
}
