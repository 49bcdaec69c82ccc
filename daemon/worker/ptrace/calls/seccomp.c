#include "daemon/worker/ptrace/calls/seccomp.h"

#include "common/bpf.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static DEFINE_PART(GPtrArray, filters_of, process,
		   g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
		   g_ptr_array_unref);
static DEFINE_PLAIN_PART(unsigned, vouched_of, process);
static DEFINE_PLAIN_PART(bool, has_asked, process);

void seccomp_vouch(struct process *process, unsigned filters)
{
	*vouched_of(process) = filters;
}

/* Without a count, only a trace that sees every call knows that none has been added. */
bool seccomp_has_unknown(const struct thread *thread, unsigned filters)
{
	unsigned vouched = *vouched_of(thread->process), known = filters_of(thread->process)->len;

	if (filters == FILTERS_UNCOUNTED)
		return !thread->tracer->driver->stops_at_syscalls || (!vouched && !known);
	return filters > vouched + known;
}

bool seccomp_is_absent(const struct thread *thread)
{
	return !*vouched_of(thread->process) && !filters_of(thread->process)->len &&
	       !*has_asked(thread->process);
}

void seccomp_inherit(struct process *child, const struct process *parent)
{
	*vouched_of(child) = *vouched_of(parent);
	for (unsigned i = 0; i < filters_of(parent)->len; i++)
		g_ptr_array_add(filters_of(child), g_bytes_ref(filters_of(parent)->pdata[i]));
}

static enum seccomp_verdict judge(GBytes *filter, uint64_t number, const uint64_t *arguments)
{
	size_t size;
	const struct sock_filter *code = g_bytes_get_data(filter, &size);

	switch (bpf_worst_action(code, size / sizeof(*code), (uint32_t)number, arguments)) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
		return SECCOMP_ALLOWS;
	/* We never ask for seccomp events, so this one gives ENOSYS. */
	case SECCOMP_RET_TRACE:
	case SECCOMP_RET_ERRNO:
		return SECCOMP_DENIES;
	default:
		return SECCOMP_HARMS;
	}
}

enum seccomp_verdict seccomp_judge(const struct process *process, uint64_t number,
				   const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	enum seccomp_verdict worst = SECCOMP_ALLOWS;

	for (unsigned i = 0; i < filters_of(process)->len; i++) {
		enum seccomp_verdict verdict =
			judge(filters_of(process)->pdata[i], number, arguments);

		worst = MAX(worst, verdict);
	}
	return worst;
}

/* The mode that the call asks for, or SECCOMP_MODE_DISABLED. */
static unsigned mode_of(const struct call *call)
{
	const uint64_t *a = call->arguments;

	if (call->is_compat)
		return SECCOMP_MODE_DISABLED;
	if (call->number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP)
		return a[1];
	if (call->number == SYS_seccomp && (int)a[0] == SECCOMP_SET_MODE_FILTER)
		return SECCOMP_MODE_FILTER;
	/* libseccomp probes the kernel with flags that cannot succeed. */
	if (call->number == SYS_seccomp && (int)a[0] == SECCOMP_SET_MODE_STRICT && !(int)a[1])
		return SECCOMP_MODE_STRICT;
	return SECCOMP_MODE_DISABLED;
}

bool seccomp_is_asked_for(const struct thread *thread)
{
	return mode_of(&thread->call) != SECCOMP_MODE_DISABLED;
}

/* NULL if the kernel cannot read one there either. */
static GBytes *read_filter(const struct thread *thread)
{
	struct sock_filter code[BPF_MAXINSNS];
	struct sock_fprog program;

	if (mode_of(&thread->call) != SECCOMP_MODE_FILTER ||
	    space_read(thread->space, thread->call.arguments[2], &program, sizeof(program)) !=
		    sizeof(program) ||
	    !program.len || program.len > BPF_MAXINSNS)
		return NULL;

	size_t size = program.len * sizeof(*code);

	return space_read(thread->space, (uintptr_t)program.filter, code, size) == size
		       ? g_bytes_new(code, size)
		       : NULL;
}

/* The doorbell, the removal of our memory, and the way out of an injected call. */
static bool locks_us_out(GBytes *filter)
{
	return judge(filter, SYS_getpid, NULL) == SECCOMP_HARMS ||
	       judge(filter, SYS_rt_sigreturn, NULL) != SECCOMP_ALLOWS ||
	       judge(filter, SYS_munmap, NULL) != SECCOMP_ALLOWS ||
	       judge(filter, SYS_rt_sigprocmask, NULL) != SECCOMP_ALLOWS;
}

bool seccomp_locks_us_out(const struct process *process)
{
	for (unsigned i = 0; i < filters_of(process)->len; i++)
		if (locks_us_out(filters_of(process)->pdata[i]))
			return true;
	return false;
}

bool seccomp_would_lock_us_out(const struct thread *thread)
{
	g_autoptr(GBytes) filter = read_filter(thread);

	return filter ? locks_us_out(filter) : mode_of(&thread->call) == SECCOMP_MODE_STRICT;
}

/* Without a count, a new filter would hide an unknown one. So the worst stands in for that. */
void seccomp_before_call(struct thread *thread)
{
	static const struct sock_filter worst = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	struct task_status status;

	*has_asked(thread->process) |= seccomp_is_asked_for(thread);
	if (mode_of(&thread->call) == SECCOMP_MODE_FILTER && procfs_read_status(thread, &status) &&
	    status.seccomp_filters == FILTERS_UNCOUNTED &&
	    seccomp_has_unknown(thread, FILTERS_UNCOUNTED))
		g_ptr_array_add(filters_of(thread->process),
				g_bytes_new_static(&worst, sizeof(worst)));
}

void seccomp_after_call(struct thread *thread)
{
	GBytes *filter = syscall_failed(RESULT_OF(thread->regs)) ? NULL : read_filter(thread);

	if (filter)
		g_ptr_array_add(filters_of(thread->process), filter);
}
