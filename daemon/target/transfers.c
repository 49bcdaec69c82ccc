#include "daemon/target/transfers.h"

#include "daemon/target/blocked.h"
#include "daemon/target/procfs.h"
#include "daemon/target/stub.h"

#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* The kernel's MAX_RW_COUNT: no call moves more. */
#define LARGEST_TRANSFER 0x7ffff000

struct span {
	uint64_t address, length;
};

/* What a call has yet to move, in the form in which it takes it. */
struct remainder {
	struct msghdr message;
	struct span spans[IOV_MAX];
	size_t count;
};

static bool takes_vector(uint64_t number)
{
	return number == SYS_writev || number == SYS_sendmsg || number == SYS_recvmsg;
}

static bool takes_message(uint64_t number)
{
	return number == SYS_sendmsg || number == SYS_recvmsg;
}

static bool read_spans(const struct thread *thread, struct remainder *rest)
{
	const struct user_regs_struct *regs = &thread->regs;
	uint64_t number = regs->orig_rax, vector = regs->rsi;

	rest->count = 1;
	if (!takes_vector(number)) {
		rest->spans[0] = number == SYS_getrandom ? (struct span){regs->rdi, regs->rsi}
							 : (struct span){regs->rsi, regs->rdx};
		return true;
	}
	rest->count = regs->rdx;
	if (takes_message(number)) {
		if (space_read(thread->space, regs->rsi, &rest->message, sizeof(rest->message)) !=
		    sizeof(rest->message))
			return false;
		vector = (uintptr_t)rest->message.msg_iov;
		rest->count = rest->message.msg_iovlen;
	}

	size_t size = rest->count * sizeof(struct span);

	return rest->count <= IOV_MAX &&
	       space_read(thread->space, vector, rest->spans, size) == size;
}

static bool find_remainder(const struct thread *thread, struct remainder *rest)
{
	uint64_t done = thread->regs.rax;
	size_t first = 0;

	if (!read_spans(thread, rest))
		return false;
	while (first < rest->count && done >= rest->spans[first].length)
		done -= rest->spans[first++].length;
	if (first == rest->count)
		return false;
	rest->count -= first;
	memmove(rest->spans, rest->spans + first, rest->count * sizeof(struct span));
	rest->spans[0].address += done;
	rest->spans[0].length -= done;
	return true;
}

static bool waits_for_all(struct thread *thread, uint64_t flags)
{
	int type;

	return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
	       blocked_socket_option(thread, (int)thread->regs.rdi, SO_TYPE, &type, sizeof(type)) &&
	       type == SOCK_STREAM;
}

/* Whether a signal is the one thing, short of an error, that ends this call early. */
static bool normally_completes(struct thread *thread)
{
	const struct user_regs_struct *regs = &thread->regs;
	g_autofree char *name = g_strdup_printf("fd/%d", (int)regs->rdi);
	g_autofree char *file = NULL;

	switch (regs->orig_rax) {
	case SYS_getrandom:
		return true;
	case SYS_recvfrom:
		return waits_for_all(thread, regs->r10);
	case SYS_recvmsg:
		return waits_for_all(thread, regs->rdx);
	case SYS_read:
		file = procfs_read_link(thread, name);
		return g_strv_contains(
			(const char *[]){"/dev/zero", "/dev/urandom", "/dev/random", NULL}, file);
	default:
		/* A short write to a file means a limit, and a second one would raise SIGXFSZ. */
		return !procfs_descriptor_is_file(thread, name);
	}
}

static bool was_disturbed(const struct thread *thread)
{
	struct task_status status;

	if (thread->interrupted || thread->stop != STOP_SYSCALL_EXIT)
		return true;
	/* Short reads are everyday, and too many to look into. */
	return thread->regs.orig_rax != SYS_read && procfs_read_status(thread, &status) &&
	       status.pending & ~status.blocked & ~signal_bit(SIGPIPE);
}

bool transfer_was_cut_short(struct thread *thread)
{
	const struct user_regs_struct *regs = &thread->regs;
	struct remainder rest;

	switch (regs->orig_rax) {
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_read:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_getrandom:
		return !thread->call.i386 && regs->rax > 0 && regs->rax < LARGEST_TRANSFER &&
		       find_remainder(thread, &rest) && was_disturbed(thread) &&
		       normally_completes(thread);
	default:
		return false;
	}
}

static bool push(const struct thread *thread, uint64_t *sp, const void *bytes, size_t size)
{
	*sp = (*sp - size) & ~UINT64_C(7);
	return space_write(thread->space, *sp, bytes, size) == size;
}

/* Sets the arguments in regs, with whatever they point to on the stack. */
static bool pass_remainder(const struct thread *thread, struct user_regs_struct *regs, uint64_t *sp)
{
	uint64_t number = regs->orig_rax;
	struct remainder rest;

	if (!find_remainder(thread, &rest))
		return false;
	if (number == SYS_getrandom) {
		regs->rdi = rest.spans[0].address;
		regs->rsi = rest.spans[0].length;
		return true;
	}
	if (!takes_vector(number)) {
		regs->rsi = rest.spans[0].address;
		regs->rdx = rest.spans[0].length;
		return true;
	}
	if (!push(thread, sp, rest.spans, rest.count * sizeof(struct span)))
		return false;
	if (takes_message(number)) {
		/* The address and the control data went with the first part. */
		struct msghdr message = {.msg_iovlen = rest.count};

		memcpy(&message.msg_iov, sp, sizeof(*sp));
		if (!push(thread, sp, &message, sizeof(message)))
			return false;
	} else {
		regs->rdx = rest.count;
	}
	regs->rsi = *sp;
	return true;
}

bool transfer_continue(struct thread *thread)
{
	struct user_regs_struct regs = thread->regs;
	struct transfer_frame frame = {regs.rax, regs.rdi,    regs.rsi, regs.rdx,
				       regs.rip, regs.eflags, regs.rsp};
	size_t size = (uintptr_t)stub_end - (uintptr_t)stub_transfer;
	uint64_t stub = stub_address(thread->space, stub_transfer), sp = regs.rsp - RED_ZONE;

	if (!stub || !pass_remainder(thread, &regs, &sp) ||
	    !push(thread, &sp, &frame, sizeof(frame)) ||
	    space_write(thread->space, stub, stub_transfer, size) != size)
		return false;
	regs.rsp = sp;
	regs.rip = stub;
	regs.rax = regs.orig_rax;
	regs.orig_rax = -1;
	thread->regs = regs;
	return true;
}

bool transfer_collect(struct thread *thread)
{
	struct user_regs_struct *regs = &thread->regs;
	struct transfer_frame frame;

	if (!stub_contains(thread->space, regs->rip, stub_transfer, stub_end))
		return false;

	uint64_t into = regs->rip - stub_address(thread->space, stub_transfer);

	if (into > SYSCALL_LENGTH || (into && (int64_t)regs->orig_rax < 0) ||
	    space_read(thread->space, regs->rsp, &frame, sizeof(frame)) != sizeof(frame))
		return false;
	if (!into) {
		regs->orig_rax = regs->rax;
		regs->rax = 0;
	}
	regs->rax = frame.done + MAX((int64_t)regs->rax, 0);
	regs->rdi = frame.rdi;
	regs->rsi = frame.rsi;
	regs->rdx = frame.rdx;
	regs->rip = regs->rcx = frame.rip;
	regs->rsp = frame.rsp;
	return true;
}
