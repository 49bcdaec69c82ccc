#include "daemon/target/inject.h"

#include "daemon/target/blocked.h"
#include "daemon/target/procfs.h"
#include "daemon/target/seccomp.h"
#include "daemon/target/wait.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Linux 6.4. Older kernels answer EIO, and cannot tell. */
#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211

#define CODE_USER_DISPATCH 2 /* the kernel's SYS_USER_DISPATCH */

static size_t call_stub_size(void)
{
	return (uintptr_t)stub_transfer - (uintptr_t)stub_call;
}

static bool dispatches_syscalls(const struct thread *thread)
{
	uint64_t config[4] = {0}; /* mode, selector, offset, length */

	return ptrace_word(GET_SYSCALL_USER_DISPATCH_CONFIG, thread->tid, sizeof(config),
			   (uintptr_t)config) == 0 &&
	       config[0];
}

const char *inject_obstacle(const struct thread *thread)
{
	const struct tracer *tracer = thread->tracer;
	struct task_status status;

	if (!procfs_read_status(thread, &status))
		return NULL;
	if (status.seccomp_mode == 1)
		return "it runs in seccomp's strict mode";
	if (status.seccomp_filters > tracer->vouched_filters + thread->process->filters->len)
		return "it has a seccomp filter that might kill it on one of our calls "
		       "(--trust-seccomp vouches for a filter)";
	if (seccomp_locks_us_out(thread->process))
		return "its seccomp filter forbids calls of ours";
	if (dispatches_syscalls(thread))
		return OBSTACLE_DISPATCH;
	if (!stub_address(thread->space, stub_call))
		return "it has no vdso";
	return NULL;
}

const char *inject_obstacle_ahead(const struct thread *thread)
{
	const struct call *call = &thread->call;

	if (seccomp_would_lock_us_out(thread))
		return "it installs a seccomp filter that forbids calls of ours";
	if (!call->i386 && call->number == SYS_prctl &&
	    (int)call->arguments[0] == PR_SET_SYSCALL_USER_DISPATCH &&
	    call->arguments[1] != PR_SYS_DISPATCH_OFF)
		return OBSTACLE_DISPATCH;
	return NULL;
}

/* Outside our sight nothing makes the kernel restart an interrupted call, so the stub must. */
static struct stub_data stub_data_for(const struct injection *injection)
{
	struct user_regs_struct regs = injection->resume;

	blocked_apply_restart(&regs);
	return (struct stub_data){
		.rax = regs.rax,
		.rcx = regs.rcx,
		.r11 = regs.r11,
		.rdi = regs.rdi,
		.rsi = regs.rsi,
		.rdx = regs.rdx,
		.r10 = regs.r10,
		.r8 = regs.r8,
		.r9 = regs.r9,
		.rip = regs.rip,
		.signal_mask = injection->signal_mask,
	};
}

static bool install_stub(struct injection *injection, const char *text, GError **error)
{
	struct thread *thread = injection->thread;
	size_t size = call_stub_size(), code_size = size - sizeof(struct stub_data);
	uint8_t image[STUB_MAX_BYTES];

	if (!thread_get_signal_mask(thread, &injection->signal_mask))
		return fail_errno(error, "read the signal mask of thread %d", thread->tid);

	struct stub_data data = stub_data_for(injection);

	g_strlcpy(data.text, text, sizeof(data.text));
	memcpy(image, stub_call, code_size);
	memcpy(image + code_size, &data, sizeof(data));
	injection->stub = stub_address(thread->space, stub_call);
	injection->text = injection->stub + code_size + offsetof(struct stub_data, text);
	if (space_read(thread->space, injection->stub, injection->replaced, size) != size ||
	    space_write(thread->space, injection->stub, image, size) != size)
		return fail(error, ERROR_UNSUPPORTED, "its vdso cannot be written");
	return true;
}

/*
 * The mask is set second and restored first, so that it is only ever wrong inside the stub. SIGSYS
 * stays open: our call may force it, and forcing a blocked signal takes its handler away.
 */
static void enter_stub(struct injection *injection, long orig_rax)
{
	struct thread *thread = injection->thread;

	thread->regs.rip = injection->stub + SYSCALL_LENGTH;
	thread->regs.orig_rax = orig_rax;
	thread->regs.eflags &= ~X86_FLAG_TRAP;
	injection->broken = !thread_store_registers(thread) ||
			    !thread_set_signal_mask(thread, ~signal_bit(SIGSYS));
}

bool inject_begin(struct injection *injection, struct thread *thread, const char *text,
		  GError **error)
{
	*injection = (struct injection){
		.thread = thread, .resume = thread->regs, .was_parked = thread->parked};
	if (!install_stub(injection, text, error))
		return false;
	enter_stub(injection, -1);
	return true;
}

/*
 * SIGSTOP is passed on: the group stop that follows is noted and left again. So is a SIGSYS that
 * someone sent, once it is blocked, which queues it again. Any other was forced by our call.
 */
static bool passes_on(struct injection *injection, int signal)
{
	siginfo_t info;

	if (signal != SIGSYS || ptrace(PTRACE_GETSIGINFO, injection->thread->tid, NULL, &info) < 0)
		return signal == SIGSTOP;
	injection->dispatched |= info.si_code == CODE_USER_DISPATCH;
	return info.si_code <= 0 && thread_set_signal_mask(injection->thread, UINT64_MAX);
}

static bool run_to(struct injection *injection, enum stop wanted)
{
	struct thread *thread = injection->thread;
	int signal = 0;

	while (!injection->broken) {
		if (wanted == STOP_EVENT)
			thread_interrupt(thread);
		thread_run(thread, PTRACE_SYSCALL, signal);
		injection->broken = !wait_for_thread(thread, &signal);
		if (thread->stop == wanted)
			return true;
		if (thread->stop == STOP_SIGNAL && !passes_on(injection, signal)) {
			signal = 0;
			if (wanted != STOP_EVENT)
				break;
		}
	}
	return false;
}

int64_t inject_call(struct injection *injection, long number,
		    const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	struct user_regs_struct *regs = &injection->thread->regs;

	if (seccomp_judge(injection->thread->process, number, arguments) == SECCOMP_HARMS)
		return -EPERM;
	regs->rip = injection->stub;
	regs->orig_rax = -1;
	regs->rax = number;
	syscall_set_arguments(regs, arguments);
	while (run_to(injection, STOP_SYSCALL_ENTRY) && run_to(injection, STOP_SYSCALL_EXIT)) {
		if (!blocked_will_restart(regs))
			return (int64_t)regs->rax;
		blocked_apply_restart(regs);
	}
	return injection->broken ? -ESRCH : -EPERM;
}

uint64_t inject_map(struct injection *injection, size_t size)
{
	int64_t address = INJECT(injection, SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return MAX(address, 0);
}

void inject_end(struct injection *injection)
{
	struct thread *thread = injection->thread;

	/* Back inside the kernel's signal code, where an interrupted call of its own restarts. */
	if (thread->stop != STOP_EVENT && !run_to(injection, STOP_EVENT))
		return;
	thread_set_signal_mask(thread, injection->signal_mask);
	thread->regs = injection->resume;
	thread->parked = injection->was_parked;
	thread->interrupted = false;
	if (thread_store_registers(thread))
		space_write(thread->space, injection->stub, injection->replaced, call_stub_size());
}

void inject_put_off_syscall(struct thread *thread)
{
	struct injection injection = {.thread = thread, .resume = thread->regs};

	injection.resume.rip -= SYSCALL_LENGTH;
	injection.resume.rax = injection.resume.orig_rax;
	injection.resume.orig_rax = -1;
	if (!install_stub(&injection, "", NULL))
		return;
	/* A seccomp filter would see the number -1 of a skipped call, and might not like it. */
	enter_stub(&injection, thread->call.i386 ? -1 : SYS_getpid);
	run_to(&injection, STOP_SYSCALL_EXIT);
	inject_end(&injection);
}

void inject_recover(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct stub_data data;

	if (!stub_contains(thread->space, regs->rip, stub_call, stub_call_data) ||
	    space_read(thread->space, stub_address(thread->space, stub_call_data), &data,
		       sizeof(data)) != sizeof(data))
		return;
	thread_set_signal_mask(thread, data.signal_mask);
	regs->rax = data.rax;
	regs->rcx = data.rcx;
	regs->r11 = data.r11;
	regs->rdi = data.rdi;
	regs->rsi = data.rsi;
	regs->rdx = data.rdx;
	regs->r10 = data.r10;
	regs->r8 = data.r8;
	regs->r9 = data.r9;
	regs->rip = data.rip;
	regs->orig_rax = -1;
	thread_store_registers(thread);
}
