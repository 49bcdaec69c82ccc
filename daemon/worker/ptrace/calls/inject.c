#include "daemon/worker/ptrace/calls/inject.h"

#include "common/kernel.h"
#include "daemon/worker/ptrace/calls/blocked.h"
#include "daemon/worker/ptrace/calls/seccomp.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/reports.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Linux 6.4. Older kernels answer EIO, and cannot tell. */
#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211

static bool dispatches_syscalls(const struct thread *thread)
{
	uint64_t config[4] = {0}; /* mode, selector, offset, length */

	return ptrace_word(GET_SYSCALL_USER_DISPATCH_CONFIG, thread->tid, sizeof(config),
			   (uintptr_t)config) == 0 &&
	       config[0];
}

const char *inject_obstacle(const struct thread *thread)
{
	struct task_status status;

	if (!procfs_read_status(thread, &status))
		return NULL;
	if (status.seccomp_mode == 1)
		return "it runs in seccomp's strict mode";
	if (seccomp_has_unknown(thread, status.seccomp_filters))
		return "it has a seccomp filter that might kill it on one of our calls "
		       "(--trust-seccomp vouches for a filter)";
	if (seccomp_locks_us_out(thread->process))
		return "its seccomp filter forbids calls of ours";
	if (dispatches_syscalls(thread))
		return OBSTACLE_DISPATCH;
	if (!stub_address(thread->space, STUB_CALL))
		return "it has no vdso";
	return NULL;
}

const char *inject_obstacle_ahead(const struct thread *thread)
{
	const struct call *call = &thread->call;

	if (seccomp_would_lock_us_out(thread))
		return "it installs a seccomp filter that forbids calls of ours";
	if (!call->is_compat && call->number == SYS_prctl &&
	    (int)call->arguments[0] == PR_SET_SYSCALL_USER_DISPATCH &&
	    call->arguments[1] != PR_SYS_DISPATCH_OFF)
		return OBSTACLE_DISPATCH;
	return NULL;
}

static bool write_stub(struct injection *injection)
{
	struct user_regs_struct resume = injection->resume;
	size_t size = stub_size(STUB_CALL);
	uint8_t image[STUB_MAX_BYTES];

	/* Outside our sight nothing makes the kernel restart an interrupted call, so the stub must.
	 */
	blocked_apply_restart(&resume);
	injection->text = injection->stub + stub_make_call(image, &resume, injection->signal_mask,
							   injection->own_text);
	return space_write(injection->thread->space, injection->stub, image, size) == size;
}

static bool install_stub(struct injection *injection, const char *text, GError **error)
{
	struct thread *thread = injection->thread;
	size_t size = stub_size(STUB_CALL);

	if (!thread_get_signal_mask(thread, &injection->signal_mask))
		return fail_errno(error, "read the signal mask of thread %d", thread->tid);
	injection->stub = stub_address(thread->space, STUB_CALL);
	injection->own_text = text;
	if (space_read(thread->space, injection->stub, injection->replaced, size) != size ||
	    !write_stub(injection))
		return fail(error, ERROR_UNSUPPORTED, "its vdso cannot be written");
	return true;
}

/*
 * The mask is set second and restored first, so that it is only ever wrong inside the stub. SIGSYS
 * stays open: our call may force it, and forcing a blocked signal takes its handler away.
 */
static void enter_stub(struct injection *injection, uint64_t call)
{
	struct thread *thread = injection->thread;

	stub_enter_call(thread);
	CALL_OF(thread->regs) = call;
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
	enter_stub(injection, NO_CALL);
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

/*
 * In ppoll, sigsuspend and their like, Linux before 5.1 tells the mask of the call. On the way to
 * the stub it then puts the thread's own over ours. Returns whether that has just happened.
 */
static bool finds_own_mask(struct injection *injection)
{
	uint64_t mask;

	if (injection->mask_is_settled || injection->thread->stop == STOP_EVENT ||
	    !thread_get_signal_mask(injection->thread, &mask))
		return false;
	injection->mask_is_settled = injection->thread->stop != STOP_SIGNAL;
	if (blocks_all_but(mask, signal_bit(SIGSYS)))
		return false;
	injection->signal_mask = mask;
	return write_stub(injection) &&
	       thread_set_signal_mask(injection->thread, ~signal_bit(SIGSYS));
}

static bool run_to(struct injection *injection, enum stop wanted)
{
	struct thread *thread = injection->thread;
	int signal = 0;

	while (!injection->broken) {
		if (wanted == STOP_EVENT)
			thread_interrupt(thread);
		thread_run(thread, PTRACE_SYSCALL, signal);
		injection->broken = !thread_await_stop(thread, &signal);

		/* A signal that it let through is blocked now, so passing it on queues it again. */
		bool was_open = !injection->broken && finds_own_mask(injection) && signal != SIGSYS;

		if (thread->stop == wanted)
			return true;
		if (thread->stop == STOP_SIGNAL && !was_open && !passes_on(injection, signal)) {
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
	syscall_prepare(regs, injection->stub, number, arguments);
	while (run_to(injection, STOP_SYSCALL_ENTRY) && run_to(injection, STOP_SYSCALL_EXIT)) {
		if (!blocked_will_restart(regs))
			return (int64_t)RESULT_OF(*regs);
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
		space_write(thread->space, injection->stub, injection->replaced,
			    stub_size(STUB_CALL));
}

void inject_put_off_syscall(struct thread *thread)
{
	struct injection injection = {.thread = thread, .resume = thread->regs};

	syscall_rewind(&injection.resume, CALL_OF(thread->regs));
	if (!install_stub(&injection, "", NULL))
		return;
	/* A seccomp filter would see the number -1 of a skipped call, and might not like it. */
	enter_stub(&injection, thread->call.is_compat ? NO_CALL : SYS_getpid);
	run_to(&injection, STOP_SYSCALL_EXIT);
	inject_end(&injection);
}
