#include "daemon/worker/ptrace/calls/blocked.h"

#include "common/kernel.h"
#include "daemon/worker/ptrace/calls/descriptors.h"
#include "daemon/worker/ptrace/calls/shared_signals.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Linux 6.12 and 6.13. */
#define URING_ABSOLUTE_TIMER (1U << 5)
#define URING_REGISTERED_ARGUMENT (1U << 6)

static bool receives_in_one_piece(const struct syscall_traits *traits, const uint64_t *a,
				  const struct descriptor *from)
{
	uint64_t flags = traits->flags_argument ? a[traits->flags_argument] : 0;

	if (traits->cargo == CARGO_MESSAGES &&
	    (a[4] || ((uint32_t)a[2] > 1 && !(flags & MSG_WAITFORONE))))
		return false;
	return from->least <= 1 && !(from->kind == DESCRIPTOR_STREAM && flags & MSG_WAITALL);
}

static bool sends_in_one_piece(const struct syscall_traits *traits, const uint64_t *a,
			       const struct descriptor *to)
{
	if (traits->cargo == CARGO_BUFFER && a[2] <= (to->kind == DESCRIPTOR_PIPE ? PIPE_BUF : 1))
		return true;
	return traits->cargo <= CARGO_MESSAGE &&
	       (to->kind == DESCRIPTOR_DATAGRAMS || to->kind == DESCRIPTOR_EVENTS);
}

enum stop_risk blocked_stop_risk(const struct thread *thread, uint64_t number,
				 const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	const struct syscall_traits *traits = syscall_traits(number);
	enum stop_risk risk = syscall_stop_risk(number, arguments);

	if (risk != RISK_DESCRIPTOR)
		return risk;

	struct descriptor file =
		descriptor_describe(thread, (int)arguments[traits->timeout_argument]);

	/* A driver or a FUSE server may do anything with a signal. */
	if (file.is_opaque || file.kind == DESCRIPTOR_OTHER || file.kind == DESCRIPTOR_FILE ||
	    file.kind == DESCRIPTOR_ENDLESS)
		return RISK_RESULT;
	if (traits->cargo &&
	    !(traits->sends ? sends_in_one_piece : receives_in_one_piece)(traits, arguments, &file))
		return RISK_RESULT;
	return (traits->sends ? file.send_timeout_us : file.receive_timeout_us) ? RISK_TIMEOUT
										: RISK_NONE;
}

static int64_t read_timespec(const struct space *space, uint64_t address)
{
	struct timespec spec;

	if (space_read(space, address, &spec, sizeof(spec)) != sizeof(spec) || spec.tv_sec < 0 ||
	    spec.tv_sec > INT32_MAX || (uint64_t)spec.tv_nsec >= 1000000000)
		return 0;
	return spec.tv_sec * G_USEC_PER_SEC + (spec.tv_nsec + 999) / 1000;
}

static int64_t read_uring_timeout(const struct space *space, uint64_t flags, uint64_t address)
{
	struct io_uring_getevents_arg extra = {0};

	if (flags & IORING_ENTER_EXT_ARG &&
	    !(flags & (URING_ABSOLUTE_TIMER | URING_REGISTERED_ARGUMENT)))
		space_read(space, address, &extra, sizeof(extra));
	return read_timespec(space, extra.ts);
}

int64_t blocked_timeout(const struct thread *thread, uint64_t number,
			const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	const struct syscall_traits *traits = syscall_traits(number);
	uint64_t argument = arguments[traits->timeout_argument];

	switch (traits->timeout) {
	case TIMEOUT_MILLISECONDS:
		return MAX((int)argument, 0) * INT64_C(1000);
	case TIMEOUT_TIMESPEC:
		return read_timespec(thread->space, argument);
	case TIMEOUT_URING:
		return read_uring_timeout(thread->space, arguments[3], argument);
	case TIMEOUT_RECEIVE:
		return descriptor_describe(thread, (int)argument).receive_timeout_us;
	case TIMEOUT_SEND:
		/* A splice has a pipe at one end, and waits on a socket at either. */
		return descriptor_describe(thread, (int)argument).send_timeout_us
			       ?: traits->cargo == CARGO_SPLICE
				  ? descriptor_describe(thread, (int)arguments[0])
					    .receive_timeout_us
				  : 0;
	default:
		return 0;
	}
}

bool blocked_will_restart(const struct user_regs_struct *regs)
{
	int64_t code = -(int64_t)RESULT_OF(*regs);

	return registers_are_in_call(regs) &&
	       ((code >= ERESTARTSYS && code <= ERESTARTNOHAND) || code == ERESTART_RESTARTBLOCK);
}

void blocked_apply_restart(struct user_regs_struct *regs)
{
	if (blocked_will_restart(regs))
		syscall_rewind(regs, (int64_t)RESULT_OF(*regs) == -ERESTART_RESTARTBLOCK
					     ? SYS_restart_syscall
					     : CALL_OF(*regs));
}

void blocked_hide_eintr(struct thread *thread)
{
	struct call *call = &thread->call;

	if ((int64_t)RESULT_OF(thread->regs) != -EINTR || call->is_compat ||
	    syscall_traits(CALL_OF(thread->regs))->wake != WAKE_FAILS)
		return;
	if (signal_was_taken_by_sibling(thread))
		call->bare_eintrs = 0;
	/* A seccomp filter or a FUSE server can give EINTR for ever. */
	if (call->bare_eintrs++ > 1)
		return;
	RESULT_OF(thread->regs) = -ERESTARTNOHAND;
	call->eintr_hidden = true;
}

void blocked_restore_eintr(struct thread *thread)
{
	if (thread->call.eintr_hidden && (int64_t)RESULT_OF(thread->regs) == -ERESTARTNOHAND)
		RESULT_OF(thread->regs) = thread->call.done ?: (uint64_t)-EINTR;
	thread->call.eintr_hidden = false;
}

void blocked_note_deadline(struct thread *thread)
{
	struct call *call = &thread->call;

	if (!call->timeout_us && !call->is_compat)
		call->timeout_us = blocked_timeout(thread, call->number, call->arguments);
}

static int64_t result_at_timeout(const struct thread *thread)
{
	const struct call *call = &thread->call;
	const struct syscall_traits *traits = syscall_traits(call->number);

	if (call->done)
		return (int64_t)call->done;
	if (traits->timeout != TIMEOUT_RECEIVE && call->number != SYS_connect)
		return traits->timeout_result;

	struct descriptor file = descriptor_describe(thread, (int)call->arguments[0]);

	if (file.kind == DESCRIPTOR_TERMINAL)
		return 0;
	return file.is_local ? -EAGAIN : traits->timeout_result;
}

void blocked_keep_deadline(struct thread *thread)
{
	struct call *call = &thread->call;
	int64_t now = g_get_monotonic_time(), deadline = call->started_us + call->timeout_us;

	if (!call->timeout_us)
		return;
	call->late_us = now - call->started_us;
	if (now < deadline || !(call->cut_short || blocked_will_restart(&thread->regs))) {
		thread_interrupt_at(thread, deadline);
		return;
	}
	if (!call->cut_short)
		RESULT_OF(thread->regs) = result_at_timeout(thread);
	call->cut_short = call->eintr_hidden = false;
	/* Or the next stop would find a call that was cut short. */
	CALL_OF(thread->regs) = NO_CALL;
}
