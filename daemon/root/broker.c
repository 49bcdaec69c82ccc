#include "daemon/root/broker.h"

#include "common/cleanup.h"
#include "daemon/common/perf_event.h"
#include "daemon/common/probe.h"
#include "daemon/root/privilege.h"
#include "daemon/root/ptracer.h"
#include "daemon/root/sandbox.h"

#include <signal.h>
#include <sys/ptrace.h>

/*
 * The attachment keeps the credentials that made it, so it must not last: the thread only names the
 * worker as its ptracer, and the worker then attaches without privilege. Exiting detaches.
 */
static bool pass_yama(const struct rights *rights, int directory, pid_t worker,
		      const struct packet *request, GError **error)
{
	int scope;

	if (!read_ptrace_scope(&scope, error))
		return false;
	if (scope != 1)
		return fail(error, ERROR_REFUSED, "the broker acts only at ptrace_scope 1, not %d",
			    scope);
	if (!capabilities_set_effective(CAPABILITY(CAP_SYS_PTRACE), error))
		return false;
	rights_borrow_real_uid(rights);

	bool seized = ptrace(PTRACE_SEIZE, request->pid, 0,
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD) == 0;

	rights_return_real_uid(rights);
	if (!seized)
		return fail_errno(error, "cannot attach to thread %d", request->pid);
	return capabilities_keep(0, error) &&
	       ptracer_name(rights, directory, request->pid, worker, request->amount, error);
}

/* The capability skips the kernel's check of ownership, so a probe stands on either side. */
static int open_event(const struct rights *rights, int directory, const struct packet *request,
		      GError **error)
{
	uint64_t usual = rights->peer.administrator ? CAPABILITY(CAP_SYS_PTRACE) : 0;
	struct perf_event_attr event;
	struct task_status status;

	if (!perf_event_build(&request->event, &event, error) ||
	    !capabilities_set_effective(CAPABILITY(CAP_SYS_ADMIN), error))
		return -1;

	AUTO_CLOSE int fd = perf_event_open_thread(rights, &event, request->pid, -1);

	if (fd < 0) {
		fail_errno(error, "cannot open a perf event on thread %d", request->pid);
		return -1;
	}
	if (!capabilities_keep(usual, error) || !capabilities_set_effective(usual, error) ||
	    !probe_thread(rights, directory, request->pid, &status, error))
		return -1;
	return g_steal_fd(&fd);
}

static bool confine(const struct rights *rights, const struct packet *request, GError **error)
{
	uint64_t usual = rights->peer.administrator ? CAPABILITY(CAP_SYS_PTRACE) : 0;
	int needed = request->type == PACKET_YAMA ? CAP_SYS_PTRACE : CAP_SYS_ADMIN;
	sigset_t signals;

	/* A thread must not be left with our registers. */
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return rights_drop(rights, NULL, usual | CAPABILITY(needed), error) &&
	       capabilities_set_effective(usual, error) && sandbox_enter(ROLE_BROKER, error);
}

void broker_run(const struct rights *rights, pid_t worker, const struct packet *request)
{
	g_autoptr(GError) error = NULL;
	AUTO_CLOSE int directory = -1;
	AUTO_CLOSE int event = -1;
	struct task_status status;

	if (confine(rights, request, &error))
		directory = proc_open(request->pid, &error);
	if (directory >= 0 && probe_thread(rights, directory, request->pid, &status, &error)) {
		if (request->type == PACKET_YAMA)
			pass_yama(rights, directory, worker, request, &error);
		else
			event = open_event(rights, directory, request, &error);
	}
	channel_reply(rights->channel, request, error, event);
}
