#include "daemon/worker/engines/x86/translate/rare.h"

#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>
#include <sys/syscall.h>

#define VSYSCALL_SPACING 1024

static void skip_transaction(G_GNUC_UNUSED int number, G_GNUC_UNUSED siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	registers[REG_RIP] = registers[REG_RDX];
	registers[REG_RCX] = false;
}

/* Where microcode has turned TSX off, CPUID hides it, and xbegin still runs and always aborts. */
static void *try_transaction(G_GNUC_UNUSED void *unused)
{
	struct sigaction action = {.sa_sigaction = skip_transaction, .sa_flags = SA_SIGINFO},
			 before;
	sigset_t illegal, mask;
	uintptr_t has_run = true;

	sigemptyset(&illegal);
	sigaddset(&illegal, SIGILL);
	sigaction(SIGILL, &action, &before);
	pthread_sigmask(SIG_UNBLOCK, &illegal, &mask);
	__asm__ volatile("lea 1f(%%rip), %%rdx; xbegin 1f; xend; 1:"
			 : "+c"(has_run)
			 :
			 : "rax", "rdx", "memory");
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	sigaction(SIGILL, &before, NULL);
	return (void *)has_run;
}

/* A transaction may always abort, and one that is traced would. */
static bool abort_transaction(struct thread *thread, const struct lone *lone)
{
	static GOnce can_begin = G_ONCE_INIT;
	int32_t distance;

	if (!g_once(&can_begin, try_transaction, NULL) || lone->bytes[0] != 0xc7)
		return false;
	memcpy(&distance, lone->bytes + 2, sizeof(distance));
	thread->regs.rax = 0;
	thread->regs.rip += lone->length + distance;
	return true;
}

/* lretq and iretq that stay in their segments, as runtimes use them to restore a context. */
static bool return_far(struct thread *thread, const struct lone *lone)
{
	struct user_regs_struct *regs = &thread->regs;
	bool is_iret = memcmp(lone->bytes, "\x48\xcf", 2) == 0;
	struct {
		uint64_t rip, cs, flags, rsp, ss;
	} frame;
	size_t size = is_iret ? sizeof(frame) : 2 * sizeof(uint64_t);

	if ((!is_iret && memcmp(lone->bytes, "\x48\xcb", 2) != 0) ||
	    space_read(thread->space, regs->rsp, &frame, size) != size ||
	    (uint16_t)frame.cs != regs->cs || (is_iret && (uint16_t)frame.ss != regs->ss) ||
	    !maps_find(&thread->space->maps, frame.rip))
		return false;
	regs->rip = frame.rip;
	regs->rsp = is_iret ? frame.rsp : regs->rsp + size;
	if (is_iret)
		regs->eflags = frame.flags; /* ptrace takes only those that a program may change */
	return true;
}

/* The kernel would make the call, and return to the caller without a stop. */
static bool make_vsyscall(struct thread *thread)
{
	static const long calls[] = {SYS_gettimeofday, SYS_time, SYS_getcpu};
	struct user_regs_struct *regs = &thread->regs;
	uint64_t offset = regs->rip - VSYSCALL_PAGE, first = regs->rdi, second = regs->rsi, caller;
	struct injection injection;

	if (offset % VSYSCALL_SPACING || offset / VSYSCALL_SPACING >= G_N_ELEMENTS(calls) ||
	    !maps_find_code(thread, regs->rip) || !SPACE_GET(thread->space, regs->rsp, &caller) ||
	    !inject_begin(&injection, thread, "", NULL))
		return false;

	int64_t result = INJECT(&injection, calls[offset / VSYSCALL_SPACING], first, second);

	inject_end(&injection);
	if (result < 0)
		return false;
	regs->rax = result;
	regs->rip = caller;
	regs->rsp += sizeof(caller);
	return true;
}

static bool emulate(struct thread *thread)
{
	const struct lone *lone = single_of(thread)->lone;

	if (thread->regs.rip - VSYSCALL_PAGE < PAGE_BYTES)
		return make_vsyscall(thread);
	if (!lone || thread->regs.eflags & X86_FLAG_TRAP ||
	    !((lone->special == X86_XBEGIN && abort_transaction(thread, lone)) ||
	      (lone->special == X86_FAR_BRANCH && return_far(thread, lone))))
		return false;
	single_conclude(thread, true);
	return true;
}

static bool is_sure_to_stop(const struct guest *guest)
{
	const struct lone *lone = single_of(guest->thread)->lone;

	return guest->native_start.eflags & X86_FLAG_TRAP || (lone && lone->special == X86_TRAP);
}

void rare_enter(struct guest *guest)
{
	struct thread *thread = guest->thread;

	marks_enter_function(thread);
	single_begin(thread);
	if (emulate(thread)) {
		thread->in_engine = false;
		thread_detour(thread, 0);
		return;
	}
	guest->runs_natively = true;
	guest->native_start = thread->regs;
	thread_run(thread, PTRACE_SYSCALL, 0);
	if (!is_sure_to_stop(guest))
		thread_interrupt_at(thread, g_get_monotonic_time() + UNTRACED_RUN_US);
}

static bool has_moved(const struct user_regs_struct *before, const struct user_regs_struct *now)
{
	return before->rip != now->rip || before->rsp != now->rsp ||
	       memcmp(before, now, offsetof(struct user_regs_struct, orig_rax)) != 0;
}

void rare_leave(struct guest *guest, const siginfo_t *signal)
{
	struct thread *thread = guest->thread;
	const struct lone *lone = single_of(thread)->lone;

	guest->runs_natively = false;
	thread_interrupt_at(thread, 0);
	if (lone && lone->branch == TRACERD_BRANCH_SYSCALL && thread->stop == STOP_SYSCALL_ENTRY)
		return;
	if (is_sure_to_stop(guest))
		single_conclude(thread, signal && signal->si_signo == SIGTRAP &&
						signal->si_code == TRAP_TRACE);
	else if (has_moved(&guest->native_start, &thread->regs))
		single_record_loss(thread);
}
