#include "daemon/worker/observers/reads.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/state/maps.h"
#include "proto/census.h"

#include <fcntl.h>

/* To read any other page would swap it in, or place it on our node. Those stay zeros. */
static void read_present_pages(const struct reads *source, struct memory_range range, uint8_t *out)
{
	uint64_t entries[CENSUS_MAX_BYTES / PAGE_BYTES];
	ssize_t bytes = pread(source->pages, entries, range.size / PAGE_BYTES * sizeof(*entries),
			      (off_t)(range.start / PAGE_BYTES * sizeof(*entries)));
	size_t count = MAX(bytes, 0) / sizeof(*entries), done = 0;
	uint64_t wanted = PAGE_IS_PRESENT | (source->swaps_in ? PAGE_IS_SWAPPED : 0);

	for (size_t first = 0, end; first < count; first = end + 1) {
		for (end = first; end < count && entries[end] & wanted;)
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

static void put_frozen(const GArray *all, struct memory_range range, uint8_t *out)
{
	for (unsigned i = 0; all && i < all->len; i++) {
		const struct frozen *frozen = &g_array_index(all, struct frozen, i);
		uint64_t start = MAX(frozen->start, range.start),
			 end = MIN(frozen->start + frozen->size, range.start + range.size);

		if (start < end)
			memcpy(out + (start - range.start), frozen->bytes + (start - frozen->start),
			       end - start);
	}
}

static bool is_still_the_users(const struct reads *source)
{
	return gate_probe(source->job->gate, source->directory, source->tid, NULL);
}

/* Nothing is sent of a request that is too large, or of a target that has changed hands. */
static size_t read_ranges(const struct reads *source, struct message_bytes reads, uint8_t *out)
{
	size_t size = 0;

	for (size_t at = 0; at + sizeof(struct memory_range) <= reads.size;) {
		struct memory_range range;

		memcpy(&range, (const char *)reads.data + at, sizeof(range));
		at += sizeof(range);
		if (range.size > CENSUS_MAX_BYTES - size || (range.start | range.size) % PAGE_BYTES)
			return 0;
		read_present_pages(source, range, out + size);
		put_frozen(source->frozen, range, out + size);
		size += range.size;
	}
	return is_still_the_users(source) ? size : 0;
}

static int open_file(int directory, pid_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("task/%d/%s", tid, name);

	return openat(directory, path, O_RDONLY | O_CLOEXEC);
}

bool reads_open(struct reads *reads, const struct job *job, int directory, pid_t tid)
{
	*reads = (struct reads){job, directory, tid, open_file(directory, tid, "mem"),
				.pages = open_file(directory, tid, "pagemap")};
	reads->bytes = is_still_the_users(reads) ? g_try_malloc(CENSUS_MAX_BYTES) : NULL;
	return reads->bytes;
}

void reads_close(struct reads *reads)
{
	close_fd(&reads->memory);
	close_fd(&reads->pages);
	g_free(reads->bytes);
}

struct census_answer *reads_serve(struct reads *reads, struct census_answer *answer)
{
	while (answer && answer->reads.size) {
		size_t size = read_ranges(reads, answer->reads, reads->bytes);

		message_free(answer);
		answer = link_send_memory(reads->job->link,
					  (struct message_bytes){reads->bytes, size});
	}
	return answer;
}
