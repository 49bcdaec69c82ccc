#include "daemon/worker/observers/crash.h"

#include "common/cleanup.h"
#include "common/escape.h"
#include "daemon/worker/observers/backtrace.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/x86/fault.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

DEFINE_PLAIN_PART(bool, has_crashed, process);

static bool is_fatal(const struct thread *thread, int number)
{
	struct task_status status;

	/* The action of a fault that is blocked or ignored has been reset by now. */
	return signal_bit(number) & CRASH_SIGNALS && procfs_read_status(thread, &status) &&
	       !(signal_bit(number) & (status.caught | status.ignored | status.blocked));
}

static uint64_t stack_room(const struct thread *thread)
{
	const struct region *stack = maps_find(&thread->space->maps, SP_OF(thread->regs));

	return stack && stack->mapping.flags & TRACERD_MAPPING_WRITE
		       ? SP_OF(thread->regs) - stack->mapping.start
		       : 0;
}

/* A signal names its sender as the receiver's pid namespace does, and a trace as ours does. */
static void set_sender(json_t *facts, const struct thread *thread, pid_t sender)
{
	struct task_status leader;

	if (task_status_read(thread->process->directory, 0, &leader, NULL) &&
	    leader.namespace_depth > 1) {
		if (sender != leader.innermost_tid)
			return;
		sender = leader.pid;
	}
	json_object_set_new(facts, "sender", json_integer(sender));
}

static void consider(const struct notice *n)
{
	struct thread *thread = n->thread;
	const siginfo_t *signal = n->signal;

	if (*has_crashed(thread->process) || thread->process->forbidden ||
	    !is_fatal(thread, signal->si_signo) || !thread_probe(thread))
		return;
	*has_crashed(thread->process) = true;
	/* A stack grows unseen, and an engine may not follow mappings at all. */
	maps_refresh(thread, 0, USER_ADDRESS_END);

	g_autofree char *name = procfs_read_text(thread, "comm");
	g_autoptr(json_t) facts = json_pack("{sisiso}", "signal", signal->si_signo, "code",
					    signal->si_code, "thread_name", json_text(name));

	set_address(facts, "pc", PC_OF(thread->regs));
	set_address(facts, "stack_pointer", SP_OF(thread->regs));
	json_object_set_new(facts, "stack_room", json_integer((json_int_t)stack_room(thread)));
	if (signal->si_code <= 0)
		set_sender(facts, thread, signal->si_pid);
	/* These two come after their instruction. */
	else if (signal->si_signo != SIGTRAP && signal->si_signo != SIGSYS)
		fault_describe(facts, thread, signal);

	AUTO_MESSAGE struct crash_answer *answer =
		backtrace_ask(thread, crash_question_schema(), facts, crash_answer_schema());
	g_autofree char *text = answer && json_object_size(answer->report)
					? json_dumps(answer->report, JSON_COMPACT)
					: NULL;

	recorder_stamp(recorder_of(thread));
	if (text)
		stream_event(recorder_of(thread)->stream, TRACERD_CRASH, NULL, 0, text,
			     strlen(text));
}

const struct observer crash_observer = {.on[ON_SIGNAL] = consider};
