#include "daemon/target/blocked.h"

#include "common/cleanup.h"
#include "common/interruptible.h"
#include "daemon/target/procfs.h"
#include "daemon/target/wait.h"

#include <sys/syscall.h>

bool blocked_will_restart(const struct user_regs_struct *regs)
{
	int64_t code = -(int64_t)regs->rax;

	return (int64_t)regs->orig_rax >= 0 &&
	       ((code >= ERESTARTSYS && code <= ERESTARTNOHAND) || code == ERESTART_RESTARTBLOCK);
}

void blocked_apply_restart(struct user_regs_struct *regs)
{
	if (!blocked_will_restart(regs))
		return;
	regs->rax =
		(int64_t)regs->rax == -ERESTART_RESTARTBLOCK ? SYS_restart_syscall : regs->orig_rax;
	regs->rip -= SYSCALL_LENGTH;
	regs->orig_rax = -1;
}

bool blocked_socket_option(struct thread *thread, int fd, int option, void *value, socklen_t size)
{
	g_autofree char *name = g_strdup_printf("fd/%d", fd);
	g_autofree char *kind = procfs_read_link(thread, name);

	/* Closing our copy of any other kind of file could block, in FUSE for one. */
	if (!g_str_has_prefix(kind, "socket:"))
		return false;

	AUTO_CLOSE int copy = gate_take_descriptor(thread->tracer->job->gate, thread->process->pid,
						   thread->tid, fd, NULL);

	return copy >= 0 && getsockopt(copy, SOL_SOCKET, option, value, &size) == 0;
}

/* In microseconds, rounded up; or 0 if the call has none. */
static int64_t find_timeout(struct thread *thread, const struct interruptible *call)
{
	static const int64_t longest_seconds = INT32_MAX;
	uint64_t argument = thread->call.arguments[call->argument];
	struct timespec spec;
	struct timeval value;

	switch (call->timeout) {
	case TIMEOUT_MILLISECONDS:
		return MAX((int)argument, 0) * INT64_C(1000);
	case TIMEOUT_TIMESPEC:
		if (space_read(thread->space, argument, &spec, sizeof(spec)) != sizeof(spec) ||
		    spec.tv_sec < 0 || spec.tv_sec > longest_seconds ||
		    (uint64_t)spec.tv_nsec >= 1000000000)
			return 0;
		return spec.tv_sec * G_USEC_PER_SEC + (spec.tv_nsec + 999) / 1000;
	case TIMEOUT_RECEIVE:
	case TIMEOUT_SEND:
		if (!blocked_socket_option(thread, (int)argument,
					   call->timeout == TIMEOUT_SEND ? SO_SNDTIMEO
									 : SO_RCVTIMEO,
					   &value, sizeof(value)) ||
		    value.tv_sec > longest_seconds)
			return 0;
		return value.tv_sec * G_USEC_PER_SEC + value.tv_usec;
	default:
		return 0;
	}
}

void blocked_hide_eintr(struct thread *thread)
{
	struct call *call = &thread->call;
	const struct interruptible *kind = interruptible_call(thread->regs.orig_rax);

	/* A seccomp filter or a FUSE server can give EINTR for ever. */
	if ((int64_t)thread->regs.rax != -EINTR || !kind || call->i386 || call->bare_eintrs++ > 1)
		return;
	thread->regs.rax = -ERESTARTNOHAND;
	call->eintr_hidden = true;
	if (!call->deadline_us) {
		int64_t timeout = find_timeout(thread, kind);

		call->deadline_us = timeout ? call->started_us + timeout : 0;
		call->timeout_result = kind->timeout_result;
	}
}

static bool has_hidden_eintr(const struct thread *thread)
{
	return thread->call.eintr_hidden && (int64_t)thread->regs.rax == -ERESTARTNOHAND;
}

void blocked_restore_eintr(struct thread *thread)
{
	if (has_hidden_eintr(thread))
		thread->regs.rax = -EINTR;
	thread->call.eintr_hidden = false;
}

void blocked_check_timeout(struct thread *thread)
{
	struct call *call = &thread->call;

	if (!has_hidden_eintr(thread) || !call->deadline_us)
		return;
	if (g_get_monotonic_time() < call->deadline_us) {
		wait_interrupt_at(thread, call->deadline_us);
		return;
	}
	thread->regs.rax = call->timeout_result;
	call->eintr_hidden = false;
}
