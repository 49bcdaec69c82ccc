#include "daemon/worker/observers/census.h"

#include "common/cleanup.h"
#include "common/proc/status.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/ptrace/state/thread.h"
#include "proto/census.h"

#include <fcntl.h>

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

struct source {
	const struct job *job;
	pid_t tid;
	int memory, pages;
};

static DEFINE_PART(GByteArray, filter_of, tracer, g_byte_array_new(), g_byte_array_unref);

const uint8_t *census_filter(const struct tracer *tracer)
{
	return filter_of(tracer)->len == CENSUS_FILTER_BYTES ? filter_of(tracer)->data : NULL;
}

/* To read any other page would swap it in, or place it on our node. Those stay zeros. */
static void read_present_pages(const struct source *source, struct memory_range range, uint8_t *out)
{
	uint64_t entries[CENSUS_MAX_BYTES / PAGE_BYTES];
	ssize_t bytes = pread(source->pages, entries, range.size / PAGE_BYTES * sizeof(*entries),
			      (off_t)(range.start / PAGE_BYTES * sizeof(*entries)));
	size_t count = MAX(bytes, 0) / sizeof(*entries), done = 0;

	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && entries[end] & PAGE_IS_PRESENT;)
			end++;
		if (end == first)
			continue;
		memset(out + done, 0, first * PAGE_BYTES - done);
		done = first * PAGE_BYTES;
		bytes = pread(source->memory, out + done, (end - first) * PAGE_BYTES,
			      (off_t)(range.start + done));
		done += MAX(bytes, 0);
	}
	memset(out + done, 0, range.size - done);
}

static bool is_still_the_users(const struct source *source)
{
	struct gate *gate = source->job->gate;
	int directory = gate_process_directory(gate);

	return gate_probe(gate, directory, source->tid, NULL);
}

/* Nothing is sent of a request that is too large, or of a target that has changed hands. */
static size_t read_ranges(const struct source *source, struct message_bytes reads, uint8_t *out)
{
	size_t size = 0;

	for (size_t at = 0; at + sizeof(struct memory_range) <= reads.size;) {
		struct memory_range range;

		memcpy(&range, (const char *)reads.data + at, sizeof(range));
		at += sizeof(range);
		if (range.size > CENSUS_MAX_BYTES - size || (range.start | range.size) % PAGE_BYTES)
			return 0;
		read_present_pages(source, range, out + size);
		size += range.size;
	}
	return is_still_the_users(source) ? size : 0;
}

static int open_file(const struct job *job, pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("task/%d/%s", tid, name);

	return openat(gate_process_directory(job->gate), path, O_RDONLY | O_CLOEXEC);
}

/* Returns the client's last answer, or NULL. */
static struct census_answer *serve(const struct job *job, const GArray *registers)
{
	pid_t tid = find_live_thread(gate_process_directory(job->gate));
	/* Yama denies the first of these until the attach has got past it. */
	AUTO_CLOSE int memory = open_file(job, tid, "mem");
	AUTO_CLOSE int pages = open_file(job, tid, "pagemap");
	const struct source source = {job, tid, memory, pages};
	struct message_bytes threads = {registers ? registers->data : NULL,
					registers ? registers->len * sizeof(struct user_regs_struct)
						  : 0};

	uint8_t *bytes = is_still_the_users(&source) ? g_try_malloc(CENSUS_MAX_BYTES) : NULL;

	if (!bytes)
		return NULL;

	struct census_answer *answer = LINK_ASK(job->link, census, tid, registers != NULL,
						memory >= 0 && pages >= 0, threads);

	while (answer && answer->reads.size) {
		size_t size = read_ranges(&source, answer->reads, bytes);

		message_free(answer);
		answer = link_send_memory(job->link, (struct message_bytes){bytes, size});
	}
	g_free(bytes);
	return answer;
}

void census_begin(const struct job *job)
{
	if (job->request->census)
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

static bool is_wanted(const struct request *request)
{
	return request->census;
}

const struct observer census_observer = {.is_wanted = is_wanted, .on[ON_HELD] = complete};
