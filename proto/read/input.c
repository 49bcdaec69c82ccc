#include "proto/read/input.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_HELD_BYTES (32 << 20)

static bool fail_system(struct input *input, const char *what)
{
	return context_fail(input->context, TRACERD_ERROR_SYSTEM, "cannot %s: %m", what);
}

/* Reads less only at the end of the input. A pipe is always at `offset`. -1 after a failure. */
static ssize_t read_some(struct input *input, void *out, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		uint8_t *to = (uint8_t *)out + done;
		ssize_t count = input->is_file ? pread(input->fd, to, size - done,
						       input->start + offset + done)
					       : read(input->fd, to, size - done);

		if (!count)
			break;
		if (count > 0) {
			done += count;
		} else if (errno != EINTR) {
			fail_system(input, "read the trace");
			return -1;
		}
	}
	return done;
}

static bool fail_cut(struct input *input, uint64_t offset)
{
	return context_fail(input->context, TRACERD_ERROR_CUT,
			    "the trace is cut short: only its first %" PRIu64 " bytes are whole",
			    offset);
}

static bool read_part(struct input *input, const struct chunk *chunk, void *out, size_t size,
		      size_t within)
{
	ssize_t count = read_some(input, out, size, chunk->offset + within);

	return count >= 0 && ((size_t)count == size || fail_cut(input, chunk->offset));
}

bool input_open(struct input *input, struct context *context, int fd)
{
	struct preamble preamble;
	struct stat status;

	*input = (struct input){.context = context, .fd = fd};
	if (fstat(fd, &status) < 0)
		return fail_system(input, "read the trace");

	off_t start = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;

	input->is_file = start >= 0;
	input->start = start;

	ssize_t count = read_some(input, &preamble, sizeof(preamble), 0);

	if (count < 0)
		return false;
	if (!count)
		return context_fail(context, TRACERD_ERROR_NOT_A_TRACE, "not a trace: it is empty");
	if (memcmp(&preamble, TRACE_MAGIC,
		   (size_t)count < sizeof(preamble.magic) ? (size_t)count
							  : sizeof(preamble.magic)) != 0)
		return context_fail(context, TRACERD_ERROR_NOT_A_TRACE,
				    "not a trace: record one with trace-attach -o FILE");
	if ((size_t)count < sizeof(preamble))
		return fail_cut(input, 0);
	if (preamble.version > TRACE_VERSION)
		return context_fail(context, TRACERD_ERROR_NEWER_VERSION,
				    "the trace is of a newer version (%" PRIu32
				    ") than this program reads (%d): upgrade tracerd",
				    preamble.version, TRACE_VERSION);
	if (!preamble.version || preamble.flags & ~PREAMBLE_INDEXED)
		return context_damaged(context, 0, "its version or flags are impossible");
	input->indexed = preamble.flags & PREAMBLE_INDEXED;
	context->position = sizeof(preamble);
	return true;
}

void input_close(struct input *input)
{
	if (input->spill)
		fclose(input->spill);
}

static bool read_header(struct input *input, uint64_t offset, struct chunk *chunk)
{
	*chunk = (struct chunk){.offset = offset};
	if (!read_part(input, chunk, &chunk->header, sizeof(chunk->header), 0))
		return false;
	if (chunk->header.check != chunk_header_check(&chunk->header, offset))
		return context_damaged(input->context, offset,
				       "a chunk's header fails its checksum");
	if (chunk->header.size > CHUNK_MAX_SIZE)
		return context_damaged(input->context, offset, "a chunk is too large");
	return true;
}

bool input_header(struct input *input, struct chunk *chunk)
{
	if (!read_header(input, input->context->position, chunk))
		return false;
	input->context->position += sizeof(chunk->header);
	return true;
}

static bool allocate_payload(struct input *input, struct chunk *chunk)
{
	chunk->payload = context_allocate(input->context, chunk->header.size);
	if (chunk->payload)
		input->held += chunk->header.size;
	return chunk->payload;
}

void input_release(struct input *input, struct chunk *chunk)
{
	if (chunk->payload)
		input->held -= chunk->header.size;
	context_release(input->context, chunk->payload, chunk->header.size);
	chunk->payload = NULL;
}

static bool read_payload(struct input *input, struct chunk *chunk)
{
	const struct chunk_header *header = &chunk->header;

	if (allocate_payload(input, chunk) &&
	    read_part(input, chunk, chunk->payload, header->size, sizeof(*header)) &&
	    (chunk_checksum(chunk->payload, header->size) == header->checksum ||
	     context_damaged(input->context, chunk->offset, "a chunk fails its checksum")))
		return true;
	input_release(input, chunk);
	return false;
}

bool input_payload(struct input *input, struct chunk *chunk)
{
	if (!read_payload(input, chunk))
		return false;
	input->context->position += chunk->header.size;
	return true;
}

bool input_skip(struct input *input, struct chunk *chunk)
{
	uint8_t last;

	if (!input->is_file) {
		bool ok = input_payload(input, chunk);

		input_release(input, chunk);
		return ok;
	}
	if (!read_part(input, chunk, &last, 1, sizeof(chunk->header) + chunk->header.size - 1))
		return false;
	input->context->position += chunk->header.size;
	return true;
}

bool input_finish(struct input *input)
{
	uint64_t end = input->context->position;
	uint8_t byte;
	/* A pipe's writer may keep it open until we are done. */
	ssize_t count = input->is_file ? read_some(input, &byte, 1, end) : 0;

	if (count > 0)
		context_damaged(input->context, end, "more bytes follow its end");
	return count == 0;
}

static bool spill(struct input *input, struct chunk *chunk)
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
		return fail_system(input, "write a temporary file to merge the threads");
	return true;
}

bool input_put_aside(struct input *input, struct chunk *chunk)
{
	if (input->held <= MAX_HELD_BYTES)
		return true;

	bool ok = input->is_file || spill(input, chunk);

	input_release(input, chunk);
	return ok;
}

bool input_fetch(struct input *input, struct chunk *chunk)
{
	if (chunk->payload)
		return true;
	if (input->is_file)
		return read_payload(input, chunk);
	if (!allocate_payload(input, chunk))
		return false;
	input->spilled_chunks--;
	if (fseeko(input->spill, chunk->aside, SEEK_SET) < 0 ||
	    fread(chunk->payload, 1, chunk->header.size, input->spill) < chunk->header.size)
		return fail_system(input, "read a temporary file to merge the threads");
	return true;
}

uint8_t *input_unpack(struct input *input, const struct chunk *chunk, size_t *size)
{
	struct stored_section sections[CHUNK_MAX_SECTIONS];
	uint8_t *bytes = NULL;

	if (chunk_split(chunk->payload, chunk->header.size, sections)) {
		*size = sections[0].size;
		bytes = context_allocate(input->context, *size + 1);
		if (!bytes)
			return NULL;
		bytes[*size] = 0;
		if (section_unpack(input->context->zstd, &sections[0], bytes))
			return bytes;
		context_release(input->context, bytes, *size + 1);
	}
	context_damaged(input->context, chunk->offset, "a chunk cannot be decompressed");
	return NULL;
}

bool input_chunk_at(struct input *input, uint64_t offset, struct chunk *chunk)
{
	return read_header(input, offset, chunk) && read_payload(input, chunk);
}
