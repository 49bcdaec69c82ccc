/* With --allocations: lets the client find out which blocks nothing points to any more. */
#include "common/x86/xsave.h"
#include "daemon/worker/observers/allocations.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/reads.h"

#define MOST_POINTERS 512

static DEFINE_PLAIN_PART(uint64_t, scans_of, tracer);

/* A thread in a call has none that matter, as all of them are the caller's to save. */
static void tell_of_thread(struct thread *thread)
{
	g_autofree uint64_t *words = g_malloc(x86_xsave_size());
	size_t size = thread->parked ? x86_read_xsave(thread->tid, (uint8_t *)words) : 0, count = 0;

	for (size_t i = 0; i < size / sizeof(*words) && count < MOST_POINTERS; i++)
		if (words[i] >= PAGE_BYTES && words[i] < USER_ADDRESS_END)
			words[count++] = words[i];
	link_tell(thread->tracer->job->link,
		  MESSAGE(held_thread, {&thread->regs, sizeof(thread->regs)},
			  {words, count * sizeof(*words)}));
}

static void record_scan(struct thread *thread, bool is_done)
{
	recorder_stamp(recorder_of(thread));
	STREAM_EVENT(recorder_of(thread)->stream, TRACERD_HEAP_SCAN, *scans_of(thread->tracer),
		     is_done);
}

static void scan(const struct notice *n)
{
	struct thread *thread = n->thread;
	const struct job *job = n->tracer->job;
	bool is_in_allocator = false;
	g_auto(Reads) reads;

	if (!reads_open(&reads, job, thread->process->directory, thread->tid) ||
	    !reads_are_allowed(&reads))
		return;
	reads.swaps_in = true;
	++*scans_of(n->tracer);
	record_scan(thread, false);
	/* The client must have read this far to know the blocks. */
	writer_watermark(job->writer, ticks_now());
	writer_await_sink(job->writer);
	if (writer_is_full(job->writer) || writer_failed(job->writer))
		return;
	tell_of_thread(thread);
	FOR_EACH_THREAD (each, thread->space) {
		is_in_allocator |= allocator_calls_of(each)->deepest > 0;
		if (each != thread && SP_OF(each->regs))
			tell_of_thread(each);
	}

	AUTO_MESSAGE struct census_answer *answer =
		reads_serve(&reads, link_ask(job->link,
					     MESSAGE(leaks_question, thread->process->pid,
						     thread->tid, *scans_of(n->tracer),
						     n->how == TRACERD_END_EXITED, is_in_allocator),
					     census_answer_schema()));

	if (answer)
		record_scan(thread, true);
}

static bool is_wanted(const struct request *request)
{
	return request->allocations;
}

const struct observer leaks_observer = {.is_wanted = is_wanted, .on[ON_LAST_LOOK] = scan};
