/*
 * Any words in a ring. Whatever the writer accepts of them, the trace must read to its end, unless
 * they make an access that no program could: only a reader has the mappings to judge that by.
 */
#include "common/cleanup.h"
#include "proto/file.h"
#include "proto/writer.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

#define MAX_WORDS 2048

/* One instruction for each shape, each with three more values than the one before. */
static uint64_t define_block(struct writer *writer)
{
	struct block block = {.count = SHAPE_BIT + 1};

	for (unsigned i = 0; i < block.count; i++) {
		block.instructions[i] = (struct block_instruction){.pc = 0x1000 + i,
								   .length = 1,
								   .operands_end = i + 1,
								   .values_end = 3 * i + 3};
		block.operands[i] =
			(struct block_operand){.size = 4,
					       .kind = i % 2 ? TRACERD_READ : TRACERD_WRITE,
					       .shape = i,
					       .base = 3 * i,
					       .extra = 3 * i + 1,
					       .lanes = i == SHAPE_GATHER ? 2 : 64,
					       .elements = 16,
					       .scale = 8,
					       .index_size = 4};
	}
	return writer_define_block(writer, &block);
}

/* Nine bytes make a word. The first can ask for a valid run word, which chance would seldom give.
 */
static size_t make_words(const uint8_t *data, size_t size, uint64_t path, uint64_t *words)
{
	size_t count = MIN(size / 9, MAX_WORDS);

	for (size_t i = 0; i < count; i++, data += 9) {
		memcpy(&words[i], data + 1, sizeof(*words));
		if (data[0] <= SHAPE_BIT)
			words[i] = run_word(path + data[0], 3 * data[0] + 3);
		else if (data[0] == SHAPE_BIT + 1)
			words[i] = RUN_STAMP;
	}
	return count;
}

static uint64_t write_trace(int fd, const uint8_t *data, size_t size)
{
	g_autoptr(trace_file_t) file = trace_file_new(fd, 0);
	g_autoptr(json_t) members = json_object();
	struct writer *writer = writer_new(trace_file_write, file);
	uint64_t words[MAX_WORDS];

	writer_start(writer, members, &(struct writer_clock){.ticks_per_second = 3000000000});

	size_t count = make_words(data + 1, size - 1, define_block(writer), words);
	g_autofree uint64_t *ring = g_memdup2(words, count * sizeof(*words));
	struct stream *stream = stream_open(writer, 1, 1, 0, 0);

	STREAM_EVENT(stream, TRACERD_THREAD_START, 0);
	if (stream_append(stream, ring, count) && count)
		stream_append_tail(stream, ring, data[0]);
	stream_close(stream);
	g_assert(writer_finish(writer, members, NULL) && trace_file_finish(file, NULL));

	uint64_t instructions = writer_totals(writer).instructions;

	writer_free(writer);
	return instructions;
}

static void read_back(int fd, uint64_t written)
{
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;
	enum tracerd_status status;
	uint64_t count = 0;

	lseek(fd, 0, SEEK_SET);
	g_assert(tracerd_reader_open(fd, NULL, &reader) == TRACERD_OK);
	while ((status = tracerd_reader_next(reader, &batch)) == TRACERD_OK) {
		for (size_t i = 0; i < batch->count; i++)
			count += batch->records[i].kind == TRACERD_INSTR;
	}
	if (status == TRACERD_END)
		g_assert(count == written);
	else if (!strstr(tracerd_reader_error(reader), "an access is longer than"))
		g_error("%s", tracerd_reader_error(reader));
	tracerd_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("trace", 0);

	if (size > 0)
		read_back(fd, write_trace(fd, data, size));
	return 0;
}
