#include "daemon/worker/observers/crash.h"

#include "common/cleanup.h"
#include "common/escape.h"
#include "daemon/worker/observers/backtrace.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/x86/fault.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#include <sys/syscall.h>

/* Handlers that fault themselves. */
#define MOST_NESTED 4

/*
 * A fault that has gone to a handler. Runtimes survive thousands, so it is only kept. If the thread
 * ends in that handler, its stack is still there to be explained.
 */
struct handled {
	struct fault *fault;
	uint64_t frame; /* the handler's first stack pointer */
};

struct faults {
	struct fault *latest; /* on its way to a handler, or NULL */
	unsigned count;
	struct handled at[MOST_NESTED]; /* oldest first */
};

static void faults_free(struct faults *faults)
{
	while (faults->count)
		g_free(faults->at[--faults->count].fault);
	g_free(faults->latest);
	g_free(faults);
}

static DEFINE_PART(struct faults, faults_of, thread, g_new0(struct faults, 1), faults_free);
DEFINE_PLAIN_PART(bool, has_crashed, process);

static bool is_fatal(const struct thread *thread, int number)
{
	struct task_status status;

	/* The action of a fault that is blocked or ignored has been reset by now. */
	return procfs_read_status(thread, &status) &&
	       !(signal_bit(number) & (status.caught | status.ignored | status.blocked));
}

static uint64_t stack_room(const struct thread *thread, uint64_t sp)
{
	const struct region *stack = maps_find(&thread->space->maps, sp);

	return stack && stack->mapping.flags & TRACERD_MAPPING_WRITE ? sp - stack->mapping.start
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

static void explain(struct thread *thread, struct fault *fault, bool was_handled)
{
	const siginfo_t *signal = &fault->signal;

	*has_crashed(thread->process) = true;
	/* A stack grows unseen, and an engine may not follow mappings at all. */
	maps_refresh(thread, 0, USER_ADDRESS_END);

	g_autofree char *name = procfs_read_text(thread, "comm");
	g_autoptr(json_t) facts = json_pack("{sisiso}", "signal", signal->si_signo, "code",
					    signal->si_code, "thread_name", json_text(name));

	set_address(facts, "pc", PC_OF(fault->regs));
	set_address(facts, "stack_pointer", SP_OF(fault->regs));
	json_object_set_new(facts, "stack_room",
			    json_integer((json_int_t)stack_room(thread, SP_OF(fault->regs))));
	if (was_handled)
		json_object_set_new(facts, "handled", json_true());
	if (signal->si_code <= 0)
		set_sender(facts, thread, signal->si_pid);
	/* These two come after their instruction. */
	else if (signal->si_signo != SIGTRAP && signal->si_signo != SIGSYS)
		fault_describe(facts, thread, fault);

	AUTO_MESSAGE struct crash_answer *answer = backtrace_ask(
		thread, &fault->regs, crash_question_schema(), facts, crash_answer_schema());
	g_autofree char *text = answer && json_object_size(answer->report)
					? json_dumps(answer->report, JSON_COMPACT)
					: NULL;

	recorder_stamp(recorder_of(thread));
	if (text)
		stream_event(recorder_of(thread)->stream, TRACERD_CRASH, NULL, 0, text,
			     strlen(text));
}

static bool may_explain(struct thread *thread)
{
	return !*has_crashed(thread->process) && !thread->process->forbidden &&
	       thread_probe(thread);
}

static bool is_running(const struct frames_answer *stack, const struct handled *handled)
{
	for (unsigned i = 0; stack && i < stack->frames->len; i++)
		if (g_array_index(stack->frames, struct unwound_call, i).slot == handled->frame)
			return true;
	return false;
}

/* The oldest whose handler is still running, or has just returned to it. */
static struct fault *first_fault(struct thread *thread)
{
	struct faults *faults = faults_of(thread);
	AUTO_MESSAGE struct frames_answer *stack = NULL;

	for (struct handled *at = faults->at; at < faults->at + faults->count; at++) {
		if (PC_OF(at->fault->regs) == PC_OF(thread->regs) &&
		    SP_OF(at->fault->regs) == SP_OF(thread->regs) && thread->stop == STOP_SIGNAL)
			return at->fault;
		if (!fault_is_in_frame(at->fault, thread, at->frame))
			continue;
		if (!stack)
			maps_refresh(thread, 0, USER_ADDRESS_END);
		if (is_running(stack = stack ?: backtrace_frames(thread), at))
			return at->fault;
	}
	return NULL;
}

static void consider_signal(const struct notice *n)
{
	struct thread *thread = n->thread;
	struct faults *faults = faults_of(thread);

	if (!(signal_bit(n->signal->si_signo) & CRASH_SIGNALS))
		return;
	g_free(faults->latest);
	faults->latest = fault_take(thread, n->signal);
	if (!is_fatal(thread, n->signal->si_signo) || !may_explain(thread))
		return;

	struct fault *first = first_fault(thread);

	explain(thread, first ?: faults->latest, first);
}

/* A frame that lies no higher than the new one has been left. */
static void note_handler(const struct notice *n)
{
	struct faults *faults = faults_of(n->thread);
	g_autofree struct fault *fault = g_steal_pointer(&faults->latest);
	uint64_t frame = SP_OF(n->thread->regs);

	/* Another process's signal, or a timer's, is no fault of this code. */
	if (!fault || !n->has_handler ||
	    (fault->signal.si_code <= 0 && fault->signal.si_signo != SIGABRT))
		return;
	while (faults->count &&
	       (faults->count == MOST_NESTED || faults->at[faults->count - 1].frame <= frame))
		g_free(faults->at[--faults->count].fault);
	faults->at[faults->count++] = (struct handled){g_steal_pointer(&fault), frame};
}

/* Another thread may end a healthy process while this one is in a handler. */
static void consider_end(const struct notice *n)
{
	struct thread *thread = n->thread;
	bool is_bad = thread->stop == STOP_DYING
			      ? n->status || CALL_OF(thread->regs) == SYS_exit_group
			      : thread->process->leaving;

	if (!is_bad || !faults_of(thread)->count || !may_explain(thread))
		return;

	struct fault *first = first_fault(thread);

	if (first)
		explain(thread, first, true);
}

const struct observer crash_observer = {
	.on[ON_SIGNAL] = consider_signal,
	.on[ON_DELIVERY] = note_handler,
	.on[ON_LEAVE] = consider_end,
};
