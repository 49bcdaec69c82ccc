#include "daemon/target/trap.h"

#include "daemon/target/inject.h"
#include "daemon/target/spaces.h"

#include <sys/syscall.h>

static const uint64_t ignoring_handler = 1; /* SIG_IGN */

const char *trap_prepare_step(struct thread *thread)
{
	struct trap_action *action = &thread->process->trap;
	const char *obstacle =
		action->ignored && !action->was_reset ? inject_obstacle(thread) : NULL;

	action->was_reset = action->ignored && !obstacle;
	return obstacle;
}

bool trap_swallows(const struct thread *thread, const siginfo_t *signal)
{
	return signal->si_signo == SIGTRAP && signal->si_code <= 0 && thread->process->trap.ignored;
}

static bool is_trap_sigaction(const struct call *call)
{
	return !call->i386 && call->number == SYS_rt_sigaction &&
	       (int)call->arguments[0] == SIGTRAP;
}

/* The old action may be written over the new one, so the new one is read first. */
void trap_before_call(struct thread *thread)
{
	uint64_t handler = 0;

	if (!is_trap_sigaction(&thread->call))
		return;
	space_read(thread->space, thread->call.arguments[1], &handler, sizeof(handler));
	thread->call.ignores_trap = handler == ignoring_handler;
}

void trap_after_call(struct thread *thread)
{
	struct trap_action *action = &thread->process->trap;
	const struct call *call = &thread->call;

	if (!is_trap_sigaction(call) || thread->regs.rax != 0)
		return;
	if (call->arguments[2] && action->was_reset)
		space_write(thread->space, call->arguments[2], &ignoring_handler,
			    sizeof(ignoring_handler));
	if (call->arguments[1]) {
		action->ignored = call->ignores_trap;
		action->was_reset &= action->ignored;
	}
}

void trap_restore(struct thread *thread)
{
	struct injection injection;

	if (!thread->process->trap.was_reset || thread->process->forbidden)
		return;
	space_look_into(thread);
	if (!inject_begin(&injection, thread, "", NULL))
		return;

	uint64_t action = inject_map(&injection, PAGE_BYTES);

	/* A reset changes the handler alone, which comes first in the action. */
	if (action &&
	    INJECT(&injection, SYS_rt_sigaction, SIGTRAP, 0, action, sizeof(uint64_t)) == 0) {
		space_write(thread->space, action, &ignoring_handler, sizeof(ignoring_handler));
		INJECT(&injection, SYS_rt_sigaction, SIGTRAP, action, 0, sizeof(uint64_t));
	}
	if (action)
		INJECT(&injection, SYS_munmap, action, PAGE_BYTES);
	inject_end(&injection);
	thread->process->trap.was_reset = false;
}
