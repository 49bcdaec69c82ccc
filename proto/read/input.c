#include "proto/read/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_HELD_BYTES (32 << 20)

static _Noreturn void fail_system(struct input *input, const char *what)
{
	context_fail(input->context, TRACERD_ERROR_SYSTEM, "cannot %s: %m", what);
}

/* Reads less only at the end of the input. A pipe is always at `offset`. */
static size_t read_some(struct input *input, void *out, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		uint8_t *to = (uint8_t *)out + done;
		ssize_t count = input->is_file ? pread(input->fd, to, size - done,
						       input->start + offset + done)
					       : read(input->fd, to, size - done);

		if (!count)
			break;
		if (count > 0)
			done += count;
		else if (errno != EINTR)
			fail_system(input, "read the trace");
	}
	return done;
}

static _Noreturn void fail_cut(struct input *input, uint64_t offset)
{
	context_fail(input->context, TRACERD_ERROR_CUT,
		     "the trace is cut short: only its first %" PRIu64 " bytes are whole", offset);
}

static void read_part(struct input *input, const struct chunk *chunk, void *out, size_t size,
		      size_t within)
{
	if (read_some(input, out, size, chunk->offset + within) < size)
		fail_cut(input, chunk->offset);
}

void input_open(struct input *input, struct context *context, int fd)
{
	struct preamble preamble;
	struct stat status;

	*input = (struct input){.context = context, .fd = fd};
	if (fstat(fd, &status) < 0)
		fail_system(input, "read the trace");

	off_t start = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;

	input->is_file = start >= 0;
	input->start = start;

	size_t count = read_some(input, &preamble, sizeof(preamble), 0);
	if (!count)
		context_fail(context, TRACERD_ERROR_NOT_A_TRACE, "not a trace: it is empty");
	if (memcmp(&preamble, TRACE_MAGIC,
		   count < sizeof(preamble.magic) ? count : sizeof(preamble.magic)) != 0)
		context_fail(context, TRACERD_ERROR_NOT_A_TRACE,
			     "not a trace: record one with trace-attach -o FILE");
	if (count < sizeof(preamble))
		fail_cut(input, 0);
	if (preamble.version > TRACE_VERSION)
		context_fail(context, TRACERD_ERROR_NEWER_VERSION,
			     "the trace is of a newer version (%" PRIu32
			     ") than this program reads (%d): upgrade tracerd",
			     preamble.version, TRACE_VERSION);
	if (!preamble.version || preamble.flags & ~PREAMBLE_INDEXED)
		context_damaged(context, 0, "its version or flags are impossible");
	input->indexed = preamble.flags & PREAMBLE_INDEXED;
	context->position = sizeof(preamble);
}

struct chunk input_header(struct input *input, uint64_t offset)
{
	struct chunk chunk = {.offset = offset};

	read_part(input, &chunk, &chunk.header, sizeof(chunk.header), 0);
	if (chunk.header.check != chunk_header_check(&chunk.header, offset))
		context_damaged(input->context, offset, "a chunk's header fails its checksum");
	if (chunk.header.size > CHUNK_MAX_SIZE)
		context_damaged(input->context, offset, "a chunk is too large");
	return chunk;
}

void input_payload(struct input *input, struct chunk *chunk)
{
	const struct chunk_header *header = &chunk->header;

	chunk->payload = context_allocate(input->context, header->size);
	read_part(input, chunk, chunk->payload, header->size, sizeof(*header));
	if (chunk_checksum(chunk->payload, header->size) != header->checksum)
		context_damaged(input->context, chunk->offset, "a chunk fails its checksum");
}

void input_skip(struct input *input, struct chunk *chunk)
{
	uint8_t last;

	if (input->is_file)
		read_part(input, chunk, &last, 1, sizeof(chunk->header) + chunk->header.size - 1);
	else
		input_payload(input, chunk);
	context_release(input->context, chunk->payload);
}

void input_finish(struct input *input)
{
	uint64_t end = input->context->position;
	uint8_t byte;

	/* A pipe's writer may keep it open until we are done. */
	if (input->is_file && read_some(input, &byte, 1, end))
		context_damaged(input->context, end, "more bytes follow its end");
}

static void spill(struct input *input, struct chunk *chunk)
{
	if (!input->spill)
		input->spill = tmpfile();
	if (!input->spilled_chunks++)
		input->spill_size = 0;
	chunk->aside = input->spill_size;
	input->spill_size += chunk->header.size;
	if (!input->spill || fseeko(input->spill, chunk->aside, SEEK_SET) < 0 ||
	    fwrite(chunk->payload, 1, chunk->header.size, input->spill) < chunk->header.size ||
	    fflush(input->spill) != 0)
		fail_system(input, "write a temporary file to merge the threads");
}

void input_put_aside(struct input *input, struct chunk *chunk)
{
	if (input->held + chunk->header.size <= MAX_HELD_BYTES) {
		input->held += chunk->header.size;
		return;
	}
	if (!input->is_file)
		spill(input, chunk);
	context_release(input->context, chunk->payload);
	chunk->payload = NULL;
}

void input_fetch(struct input *input, struct chunk *chunk)
{
	if (chunk->payload) {
		input->held -= chunk->header.size;
	} else if (input->is_file) {
		input_payload(input, chunk);
	} else {
		chunk->payload = context_allocate(input->context, chunk->header.size);
		input->spilled_chunks--;
		if (fseeko(input->spill, chunk->aside, SEEK_SET) < 0 ||
		    fread(chunk->payload, 1, chunk->header.size, input->spill) < chunk->header.size)
			fail_system(input, "read a temporary file to merge the threads");
	}
}

uint8_t *input_unpack(struct input *input, struct chunk *chunk, size_t *size)
{
	struct stored_section sections[CHUNK_MAX_SECTIONS];
	bool is_split = chunk_split(chunk->payload, chunk->header.size, sections);
	uint8_t *bytes = is_split ? context_allocate(input->context, sections[0].size) : NULL;

	if (!bytes || !section_unpack(input->context->zstd, &sections[0], bytes))
		context_damaged(input->context, chunk->offset, "a chunk cannot be decompressed");
	context_release(input->context, chunk->payload);
	*size = sections[0].size;
	return bytes;
}
