#include "daemon/worker/ptrace/state/thread.h"

#include "common/kernel.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

static DEFINE_PART(GHashTable, deadlines_of, tracer, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);

void thread_notify(enum occasion occasion, struct notice notice)
{
	const struct call *call = &notice.thread->call;

	if (occasion == ON_CALL || occasion == ON_RETURN)
		notice.flags =
			EFFECT_ANY | (call->is_compat ? 0 : syscall_traits(call->number)->effects);
	if (notice.thread->started || occasion == ON_UNMAP)
		tracer_notify(notice.thread->tracer, occasion, notice);
}

bool thread_is_held(const struct thread *thread)
{
	const struct tracer *tracer = thread->tracer;

	return !thread->process->unwanted &&
	       (tracer->holding || tracer->ending || tracer->pause_requested ||
		thread->process->leaving || thread->space->dumping);
}

void thread_give_up(const struct thread *thread, const char *reason)
{
	struct tracer *tracer = thread->tracer;
	GError *error = NULL;

	if (!tracer->ending)
		link_set_footer(tracer->job->link, "end", json_string("unsupported"));
	fail(&error, ERROR_UNSUPPORTED, "cannot trace process %d%s: %s. It runs on untraced%s",
	     thread->process->pid, tracer->has_begun ? " any further" : "", reason,
	     tracer->driver->remedy ?: "");
	tracer_fail(tracer, error);
}

bool thread_probe(struct thread *thread)
{
	g_autoptr(GError) refusal = NULL;

	if (gate_probe(thread->tracer->job->gate, thread->process->directory, thread->tid,
		       &refusal) ||
	    refusal->code == ERROR_GONE)
		return true;

	g_autofree char *explanation = g_strconcat("the trace ends here: ", refusal->message, NULL);

	tracer_end(thread->tracer, "refused", explanation);
	return false;
}

bool thread_store_registers(struct thread *thread)
{
	if (memcmp(&thread->regs, &thread->kernel_regs, sizeof(thread->regs)) == 0)
		return true;
	thread->kernel_regs = thread->regs;
	thread->was_killed |= ptrace(PTRACE_SETREGS, thread->tid, NULL, &thread->regs) < 0;
	return !thread->was_killed;
}

/* A failure here means that the thread was killed, and its death will be reported. */
void thread_run(struct thread *thread, enum __ptrace_request request, int signal)
{
	if (!signal && (thread->stop == STOP_SYSCALL_ENTRY || thread->stop == STOP_SYSCALL_EXIT)) {
		signal = thread->owed_signal;
		thread->owed_signal = 0;
	}
	thread_store_registers(thread);
	thread->stop = STOP_NONE;
	thread->parked = false;
	ptrace_word(request, thread->tid, 0, signal);
}

void thread_run_natively(struct thread *thread, int signal)
{
	/* An interrupted call is followed to its end in every mode, to keep its timeout. */
	bool stops =
		thread->call.inside || thread->call.restarting || thread_stops_at_syscalls(thread);

	thread_run(thread, stops ? PTRACE_SYSCALL : PTRACE_CONT, signal);
}

void thread_run_untraced(struct thread *thread)
{
	NOTIFY(thread, ON_ESCAPE);
	thread_run(thread, PTRACE_SYSCALL, 0);
	thread_interrupt_at(thread, g_get_monotonic_time() + UNTRACED_RUN_US);
}

void thread_interrupt(struct thread *thread)
{
	if (thread->in_engine && thread->stop == STOP_NONE &&
	    thread->space->driver->puts_off_stop && thread->space->driver->puts_off_stop(thread))
		return;
	thread->interrupted = true;
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

void thread_interrupt_at(struct thread *thread, int64_t time_us)
{
	if (time_us)
		g_hash_table_insert(deadlines_of(thread->tracer), thread,
				    GSIZE_TO_POINTER(time_us));
	else
		g_hash_table_remove(deadlines_of(thread->tracer), thread);
}

int64_t threads_interrupt_due(struct tracer *tracer, int64_t now)
{
	g_autoptr(GSList) due = NULL;
	int64_t next = INT64_MAX;
	GHashTableIter iterator;
	void *thread, *deadline;

	g_hash_table_iter_init(&iterator, deadlines_of(tracer));
	while (g_hash_table_iter_next(&iterator, &thread, &deadline)) {
		if ((int64_t)deadline > now) {
			next = MIN(next, (int64_t)deadline);
		} else {
			g_hash_table_iter_remove(&iterator);
			due = g_slist_prepend(due, thread);
		}
	}
	for (const GSList *link = due; link; link = link->next)
		thread_interrupt(link->data);
	/* An engine may have set a new deadline instead. */
	return due ? now : next;
}

void thread_detour(struct thread *thread, int signal)
{
	thread_interrupt(thread);
	thread_run_natively(thread, signal);
}

uint64_t thread_clone_flags(const struct thread *thread)
{
	uint64_t number = CALL_OF(thread->regs), arguments[SYSCALL_ARGUMENTS];
	bool is_compat = thread->call.is_compat;

	syscall_get_arguments(&thread->regs, is_compat, arguments);
	if (number == SYS_clone3)
		return space_word(thread->space, arguments[0]);
	if (number == (is_compat ? COMPAT_SYS_VFORK : SYS_vfork))
		return CLONE_VM | CLONE_VFORK;
	return number == (is_compat ? COMPAT_SYS_CLONE : SYS_clone) ? arguments[0] : 0;
}

bool thread_get_signal_mask(const struct thread *thread, uint64_t *mask)
{
	return ptrace_word(PTRACE_GETSIGMASK, thread->tid, sizeof(*mask), (uintptr_t)mask) == 0;
}

bool thread_set_signal_mask(const struct thread *thread, uint64_t mask)
{
	return ptrace_word(PTRACE_SETSIGMASK, thread->tid, sizeof(mask), (uintptr_t)&mask) == 0;
}
