/* The trace reader. Checksums are put right first, or no change would get past them. */
#include "proto/reader.h"
#include "common/cleanup.h"
#include "proto/format/chunk.h"
#include "proto/read/extents.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <sys/mman.h>

/* A few bytes can validly stand for billions. */
#define MAX_RECORDS 100000
#define MAX_STATED_INSTRUCTIONS 100000

static volatile uint64_t seen;

/* Returns the instructions that its chunks state. */
static uint64_t seal(uint8_t *bytes, size_t size)
{
	struct chunk_header header;
	uint64_t instructions = 0;

	for (size_t at = sizeof(struct preamble); at + sizeof(header) <= size;
	     at += sizeof(header) + header.size) {
		memcpy(&header, bytes + at, sizeof(header));
		if (header.size <= size - at - sizeof(header))
			header.checksum = chunk_checksum(bytes + at + sizeof(header), header.size);
		header.check = chunk_header_check(&header, at);
		memcpy(bytes + at, &header, sizeof(header));
		instructions += header.type == CHUNK_RECORDS ? header.instructions : 0;
	}
	return instructions;
}

/* Callers walk an access line by line, and a placement page by page. */
static void check_length(const struct tracerd_reader *reader, const struct tracerd_record *record)
{
	if (record->kind == TRACERD_PLACEMENT && record->event->fields[2] != TRACERD_NODE_NOT_ASKED)
		g_assert(record->event->fields[1] <= PLACEMENT_MAX_LENGTH);
	if (record->kind >= TRACERD_BLOCK || record->size <= EXTENT_UNQUESTIONED)
		return;

	const struct tracerd_mapping *mapping;
	uint64_t left = record->size - EXTENT_UNQUESTIONED;

	for (uint32_t id = 1; (mapping = tracerd_reader_mapping(reader, id)); id++) {
		if (g_str_equal(mapping->path, "[stack]") && record->address < mapping->end)
			return;
		left -= MIN(left, mapping->end - mapping->start);
	}
	g_assert(!left);
}

static void touch_instruction(const struct tracerd_instruction *instruction)
{
	g_assert(instruction->length <= sizeof(instruction->bytes));
	seen += instruction->mapping ? strlen(instruction->mapping->path) : 0;
}

static void touch_block(const struct tracerd_record *record, uint32_t want)
{
	struct block block;

	g_assert(record->size && record->size <= record->block->count);
	touch_instruction(record->block->instructions[record->size - 1]);
	seen += record->block->fixed[record->size - 1].count[0];
	if (!(want & WANT_RUNS))
		return;
	reader_block(record->block, &block);
	for (unsigned i = 0; i < block.instructions[record->size - 1].values_end; i++)
		seen += record_values(record)[i];
}

/* Follows every pointer that a caller may follow. */
static void touch(const struct tracerd_reader *reader, const struct tracerd_record *record,
		  uint32_t want)
{
	check_length(reader, record);
	if (record->kind < TRACERD_BLOCK) {
		touch_instruction(record->instruction);
	} else if (record->kind == TRACERD_BLOCK) {
		touch_block(record, want);
	} else {
		g_assert(!((const char *)record->event->data)[record->event->data_size]);
		if (record->kind == TRACERD_MAP)
			seen += strlen(
				tracerd_reader_mapping(reader, record->event->fields[0])->path);
	}
}

static void read_all(int fd, uint64_t stated, struct tracerd_options options)
{
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;
	uint64_t time = 0, instructions = 0;
	size_t count;

	options.size = sizeof(options);
	tracerd_reader_open(fd, &options, &reader);
	reader_index(reader, &count);
	for (size_t records = 0;
	     records < MAX_RECORDS && tracerd_reader_next(reader, &batch) == TRACERD_OK;
	     records += batch->count) {
		g_assert(options.order != TRACERD_ORDER_MERGED || batch->time >= time);
		time = batch->time;
		for (size_t i = 0; i < batch->count; i++) {
			const struct tracerd_record *record = &batch->records[i];

			touch(reader, record, options.want);
			instructions += record->kind == TRACERD_BLOCK
						? record->size
						: record->kind == TRACERD_INSTR;
		}
		g_assert(instructions <= stated);
	}

	const char *note = tracerd_reader_note(reader, TRACERD_NOTE_MODULE, 1, &count);

	g_assert(!note || !note[count]);
	g_assert(*tracerd_reader_error(reader));
	tracerd_reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree uint8_t *bytes = g_memdup2(data, size);
	AUTO_CLOSE int fd = memfd_create("trace", MFD_CLOEXEC);
	uint64_t stated = seal(bytes, size);

	g_assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	read_all(fd, stated, (struct tracerd_options){0});
	read_all(fd, stated,
		 (struct tracerd_options){
			 .want = TRACERD_WANT_BLOCKS | TRACERD_WANT_LAYOUT,
			 .order = TRACERD_ORDER_PER_THREAD,
			 .shares = 2,
		 });
	if (stated <= MAX_STATED_INSTRUCTIONS) {
		read_all(fd, stated,
			 (struct tracerd_options){.want = TRACERD_WANT_VARYING_ACCESSES});
		read_all(fd, stated,
			 (struct tracerd_options){.want = TRACERD_WANT_BLOCKS | WANT_RUNS});
	}
	return 0;
}
