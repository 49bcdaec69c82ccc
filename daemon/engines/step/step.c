#include "daemon/engines/step/step.h"

#include "daemon/engines/step/stepper.h"
#include "daemon/target/inject.h"

static bool open_space(struct thread *thread, GError **error)
{
	const char *obstacle = trap_prepare_step(thread);

	if (obstacle)
		return fail(error, ERROR_UNSUPPORTED, IGNORES_TRAP "%s", obstacle);
	thread->space->engine = lone_cache_new();
	return true;
}

static void close_space(struct space *space, struct thread *thread)
{
	(void)thread;
	g_hash_table_unref(space->engine);
}

static void adopt(struct thread *thread)
{
	thread->engine = g_new0(struct stepper, 1);
}

static void drop(struct thread *thread)
{
	single_clear(&((struct stepper *)thread->engine)->single);
	g_free(thread->engine);
}

static void enter(struct thread *thread)
{
	stepper_enter(thread->engine, thread->space->engine, thread);
}

static bool leave(struct thread *thread, siginfo_t *signal)
{
	return stepper_leave(thread->engine, thread, signal);
}

/* An ignored SIGTRAP that a step has reset is put back by calls of ours. */
static const char *syscall_entry(struct thread *thread)
{
	return thread->process->trap.was_reset ? inject_obstacle_ahead(thread) : NULL;
}

const struct engine_ops step_ops = {
	.name = "step",
	.stops_at_syscalls = true,
	.remedy = "; --mode sample can trace it",
	.syscall_entry = syscall_entry,
	.open = open_space,
	.close = close_space,
	.adopt = adopt,
	.drop = drop,
	.enter = enter,
	.leave = leave,
};
