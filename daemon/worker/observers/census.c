#include "daemon/worker/observers/census.h"

#include "common/proc/status.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/reads.h"
#include "daemon/worker/ptrace/state/thread.h"
#include "proto/census.h"

static DEFINE_PART(GByteArray, filter_of, tracer, g_byte_array_new(), g_byte_array_unref);

const uint8_t *census_filter(const struct tracer *tracer)
{
	return filter_of(tracer)->len == CENSUS_FILTER_BYTES ? filter_of(tracer)->data : NULL;
}

/* Returns the client's last answer, or NULL. */
static struct census_answer *serve(const struct job *job, const GArray *registers)
{
	g_auto(Reads) reads;
	int directory = gate_process_directory(job->gate);
	struct message_bytes threads = {registers ? registers->data : NULL,
					registers ? registers->len * sizeof(struct user_regs_struct)
						  : 0};

	if (!reads_open(&reads, job, directory, find_live_thread(directory)))
		return NULL;
	return reads_serve(&reads, LINK_ASK(job->link, census, reads.tid, registers != NULL,
					    reads_are_allowed(&reads), .registers = threads));
}

static bool is_wanted(const struct request *request)
{
	return request->census && request->mode != MODE_BURSTS;
}

void census_begin(const struct job *job)
{
	if (is_wanted(job->request))
		message_free(serve(job, NULL));
}

/* Of a thread that is left asleep, only the pc and the stack pointer are known. */
static void complete(const struct notice *n)
{
	g_autoptr(GArray) registers = g_array_new(false, false, sizeof(struct user_regs_struct));

	FOR_EACH_TRACEE (thread, n->tracer) {
		if (thread->process->pid != n->tracer->job->request->pid || !SP_OF(thread->regs))
			continue;
		if (thread->tid == thread->process->pid)
			g_array_prepend_val(registers, thread->regs);
		else
			g_array_append_val(registers, thread->regs);
	}
	g_array_set_size(registers, MIN(registers->len, CENSUS_MAX_THREADS));

	AUTO_MESSAGE struct census_answer *answer = serve(n->tracer->job, registers);

	if (answer)
		g_byte_array_append(filter_of(n->tracer), answer->filter.data, answer->filter.size);
}

const struct observer census_observer = {.is_wanted = is_wanted, .on[ON_HELD] = complete};
