#include "daemon/worker/observers/census.h"

#include "common/proc/status.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/reads.h"
#include "daemon/worker/record/recorder.h"
#include "proto/census.h"

/* All processes are held meanwhile, so in a large tree some go without. */
#define FURTHER_PROCESSES_US 200000

static DEFINE_PART(GByteArray, filter_of, tracer, g_byte_array_new(), g_byte_array_unref);
static DEFINE_PLAIN_PART(uint64_t, unannounced_notes_of, space);

const uint8_t *census_filter(const struct tracer *tracer)
{
	return filter_of(tracer)->len == CENSUS_FILTER_BYTES ? filter_of(tracer)->data : NULL;
}

/* Returns the client's last answer, or NULL. */
static struct census_answer *serve(const struct job *job, int directory, const GArray *registers,
				   bool is_further)
{
	g_auto(Reads) reads;
	struct message_bytes threads = {registers ? registers->data : NULL,
					registers ? registers->len * sizeof(struct user_regs_struct)
						  : 0};

	if (!reads_open(&reads, job, directory, find_live_thread(directory)))
		return NULL;
	return reads_serve(&reads, LINK_ASK(job->link, census, reads.tid, registers != NULL,
					    reads_are_allowed(&reads), .registers = threads,
					    .is_further = is_further));
}

static bool is_wanted(const struct request *request)
{
	return request->census && request->mode != MODE_BURSTS;
}

void census_begin(const struct job *job)
{
	if (is_wanted(job->request))
		message_free(serve(job, gate_process_directory(job->gate, 0), NULL, false));
}

/* Of a thread that is left asleep, only the pc and the stack pointer are known. */
static void complete(struct space *space)
{
	g_autoptr(GArray) registers = g_array_new(false, false, sizeof(struct user_regs_struct));
	GByteArray *filter = filter_of(space->tracer);

	FOR_EACH_THREAD (thread, space) {
		if (!SP_OF(thread->regs))
			continue;
		if (thread->tid == thread->process->pid)
			g_array_prepend_val(registers, thread->regs);
		else
			g_array_append_val(registers, thread->regs);
	}
	g_array_set_size(registers, MIN(registers->len, CENSUS_MAX_THREADS));

	AUTO_MESSAGE struct census_answer *answer =
		serve(space->tracer->job, space_first_thread(space)->process->directory, registers,
		      space->id != 0);

	if (!answer || answer->filter.size != CENSUS_FILTER_BYTES)
		return;
	*unannounced_notes_of(space) = answer->notes;
	if (!filter->len)
		g_byte_array_append(filter, answer->filter.data, answer->filter.size);
	for (size_t i = 0; i < filter->len; i++)
		filter->data[i] |= ((const uint8_t *)answer->filter.data)[i];
}

static void complete_all(const struct notice *n)
{
	int64_t give_up = INT64_MAX;

	FOR_EACH_SPACE (space, n->tracer) {
		if (!space_first_thread(space)->process->unwanted &&
		    g_get_monotonic_time() < give_up)
			complete(space);
		give_up = MIN(give_up, g_get_monotonic_time() + FURTHER_PROCESSES_US);
	}
}

static void announce(const struct notice *n)
{
	uint64_t *notes = unannounced_notes_of(n->thread->space);

	if (*notes)
		STREAM_EVENT(recorder_of(n->thread)->stream, TRACERD_CENSUS, *notes);
	*notes = 0;
}

const struct observer census_observer = {
	.is_wanted = is_wanted, .on[ON_HELD] = complete_all, .on[ON_START] = announce};
