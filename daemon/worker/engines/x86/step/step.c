#include "daemon/worker/engines/x86/step/step.h"

#include "daemon/worker/engines/x86/step/stepper.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/run.h"

static bool open_space(struct thread *thread, GError **error)
{
	const char *obstacle = trap_prepare_step(thread);

	return !obstacle || fail(error, ERROR_UNSUPPORTED, IGNORES_TRAP "%s", obstacle);
}

/* An ignored SIGTRAP that a step has reset is put back by calls of ours. */
static const char *syscall_entry(struct thread *thread)
{
	return trap_was_reset(thread->process) ? inject_obstacle_ahead(thread) : NULL;
}

bool step_run(const struct job *job, GError **error)
{
	static const struct driver driver = {
		.name = "step",
		.stops_at_syscalls = true,
		.remedy = "; --mode sample can trace it",
		.open = open_space,
		.enter = stepper_enter,
		.leave = stepper_leave,
		.syscall_entry = syscall_entry,
	};

	return tracer_run(job, &driver, NULL, error);
}
