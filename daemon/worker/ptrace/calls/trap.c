#include "daemon/worker/ptrace/calls/trap.h"

#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/mappings.h"

#include <sys/syscall.h>

static const uint64_t ignoring_handler = 1; /* SIG_IGN */

struct trap_action {
	bool ignored, was_reset;
};

static DEFINE_PLAIN_PART(struct trap_action, action_of, process);
/* Its call sets SIGTRAP to SIG_IGN. */
static DEFINE_PLAIN_PART(bool, will_ignore, thread);

void trap_note_ignored(struct process *process, bool is_ignored)
{
	action_of(process)->ignored = is_ignored;
}

void trap_inherit(struct process *child, const struct process *parent)
{
	*action_of(child) = *action_of(parent);
}

bool trap_was_reset(const struct process *process)
{
	return action_of(process)->was_reset;
}

const char *trap_prepare_step(struct thread *thread)
{
	struct trap_action *action = action_of(thread->process);
	const char *obstacle =
		action->ignored && !action->was_reset ? inject_obstacle(thread) : NULL;

	action->was_reset = action->ignored && !obstacle;
	return obstacle;
}

bool trap_swallows(const struct thread *thread, const siginfo_t *signal)
{
	return signal->si_signo == SIGTRAP && signal->si_code <= 0 &&
	       action_of(thread->process)->ignored;
}

static bool is_trap_sigaction(const struct call *call)
{
	return !call->is_compat && call->number == SYS_rt_sigaction &&
	       (int)call->arguments[0] == SIGTRAP;
}

/* The old action may be written over the new one, so the new one is read first. */
void trap_before_call(struct thread *thread)
{
	if (is_trap_sigaction(&thread->call))
		*will_ignore(thread) =
			space_word(thread->space, thread->call.arguments[1]) == ignoring_handler;
}

void trap_after_call(struct thread *thread)
{
	struct trap_action *action = action_of(thread->process);
	const struct call *call = &thread->call;

	if (!is_trap_sigaction(call) || RESULT_OF(thread->regs) != 0)
		return;
	if (call->arguments[2] && action->was_reset)
		space_write(thread->space, call->arguments[2], &ignoring_handler,
			    sizeof(ignoring_handler));
	if (call->arguments[1]) {
		action->ignored = *will_ignore(thread);
		action->was_reset &= action->ignored;
	}
}

void trap_restore(struct thread *thread)
{
	struct injection injection;

	if (!action_of(thread->process)->was_reset || thread->process->forbidden)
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
	action_of(thread->process)->was_reset = false;
}
