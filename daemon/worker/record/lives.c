/* Records the life of each thread: its start and end, children, signals and mappings. */
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#include <sched.h>
#include <string.h>

#define WATERMARK_INTERVAL_US 500000

/* In the trace, plus 1; 0 until it has one. */
static DEFINE_PLAIN_PART(uint32_t, number_of, thread);
static DEFINE_PLAIN_PART(int64_t, next_watermark_of, tracer);
static DEFINE_PLAIN_PART(json_int_t, untraced_children_of, tracer);

static void write_header(const struct notice *n)
{
	link_start_trace(n->tracer->job->link, n->tracer->driver->name);
}

static void write_watermark(const struct notice *n)
{
	int64_t now = g_get_monotonic_time();

	if (now < *next_watermark_of(n->tracer))
		return;
	*next_watermark_of(n->tracer) = now + WATERMARK_INTERVAL_US;
	if (n->tracer->driver->watermark)
		n->tracer->driver->watermark(n->tracer);
	else
		writer_watermark(n->tracer->job->writer, ticks_now());
}

static uint32_t number_thread(struct thread *thread)
{
	uint32_t *number = number_of(thread);

	if (!*number)
		*number =
			1 + writer_number_thread(thread->tracer->job->writer, thread->process->pid,
						 thread->tid, thread->space->id);
	return *number - 1;
}

static void open_stream(const struct notice *n)
{
	struct thread *thread = n->thread;
	g_autofree char *name = procfs_read_text(thread, "comm");
	const uint64_t start[] = {thread->creator, SP_OF(thread->regs), PC_OF(thread->regs)};
	struct stream *stream = stream_open_numbered(n->tracer->job->writer, number_thread(thread),
						     thread->tid, ticks_now());

	recorder_open(thread, stream);
	stream_event(stream, TRACERD_THREAD_START, start, G_N_ELEMENTS(start), name, strlen(name));
	if (thread->tid_before_exec) {
		g_autofree char *path = procfs_read_link(thread, "exe");

		stream_event(stream, TRACERD_EXEC, &(uint64_t){thread->tid_before_exec}, 1, path,
			     strlen(path));
	}
}

static void stamp(const struct notice *n)
{
	recorder_stamp(recorder_of(n->thread));
}

static void close_stream(const struct notice *n)
{
	struct recorder *recorder = recorder_of(n->thread);

	recorder_stamp(recorder);
	STREAM_EVENT(recorder->stream, TRACERD_THREAD_END, n->how, (unsigned)n->status);
	g_clear_pointer(&recorder->stream, stream_close);
}

/* Threads first stop in any order, but reports number them as the program made them. */
static void record_child(const struct notice *n)
{
	if (n->flags & CLONE_THREAD) {
		number_thread(n->child);
		return;
	}
	STREAM_EVENT(recorder_of(n->thread)->stream, TRACERD_FORK, n->child->tid, n->flags);
	if (!n->tracer->job->request->follow)
		link_set_footer(n->tracer->job->link, "untraced_children",
				json_integer(++*untraced_children_of(n->tracer)));
}

static void record_loss(const struct notice *n)
{
	stamp(n);
	RECORD_EVENT(recorder_of(n->thread), TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
		     PC_OF(n->thread->regs));
}

static bool names_an_address(const siginfo_t *signal)
{
	int number = signal->si_signo;

	return signal->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				       number == SIGFPE || number == SIGTRAP);
}

static void record_signal(const struct notice *n)
{
	const siginfo_t *signal = n->signal;

	RECORD_EVENT(recorder_of(n->thread), TRACERD_SIGNAL, signal->si_signo,
		     (int64_t)signal->si_code, n->pc,
		     names_an_address(signal) ? (uintptr_t)signal->si_addr : 0,
		     n->has_handler ? PC_OF(n->thread->regs) : 0);
}

static void record_abort(const struct notice *n)
{
	RECORD_EVENT(recorder_of(n->thread), TRACERD_RSEQ_ABORT, PC_OF(n->thread->regs), n->pc);
}

static void record_mappings(const struct notice *n)
{
	for (unsigned i = 0; i < n->regions->len; i++) {
		struct tracerd_mapping *mapping = &((struct region *)n->regions->pdata[i])->mapping;

		mapping->id = writer_define_mapping(n->tracer->job->writer, mapping);
		STREAM_EVENT(recorder_of(n->thread)->stream, TRACERD_MAP, mapping->id);
	}
}

static void record_unmapping(const struct notice *n)
{
	if (n->was_told && !n->is_replaced && n->thread->started)
		STREAM_EVENT(recorder_of(n->thread)->stream, TRACERD_UNMAP, n->start,
			     n->end - n->start);
}

const struct observer lives_observer = {
	.on[ON_BEGIN] = write_header,
	.on[ON_POLL] = write_watermark,
	.on[ON_START] = open_stream,
	.on[ON_STOP] = stamp,
	.on[ON_CLONE] = record_child,
	.on[ON_ESCAPE] = record_loss,
	.on[ON_END] = close_stream,
	.on[ON_DELIVERY] = record_signal,
	.on[ON_ABORT] = record_abort,
	.on[ON_MAP] = record_mappings,
	.on[ON_UNMAP] = record_unmapping,
};
