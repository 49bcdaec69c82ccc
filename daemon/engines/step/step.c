#include "daemon/engines/step/step.h"

#include "daemon/engines/step/stepper.h"

static bool open_space(struct thread *thread, GError **error)
{
	const char *obstacle = trap_prepare_step(thread);

	if (obstacle)
		return fail(error, ERROR_UNSUPPORTED,
			    "it ignores SIGTRAP, which a single step would undo, and %s", obstacle);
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
	stepper_clear(thread->engine);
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

const struct engine_ops step_ops = {
	.name = "step",
	.stops_at_syscalls = true,
	.open = open_space,
	.close = close_space,
	.adopt = adopt,
	.drop = drop,
	.enter = enter,
	.leave = leave,
};
