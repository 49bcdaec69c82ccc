/* Turns the reader's records into the rows of NumPy arrays. tracerd/_types.py has their layout. */
#include "proto/events.h"
#include "proto/reader.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define PAGE 4096
#define RECENT_PAGES 1024

struct row {
	uint64_t pc, address, size, time;
	uint32_t instruction, tid, pid;
	uint8_t kind, flags, lane, branch;
};

struct value_columns {
	uint64_t size;
	uint8_t data[OPERAND_MAX_DATA];
};

struct marker {
	uint64_t fields[TRACERD_EVENT_FIELDS], time;
	uint32_t tid, pid;
	uint64_t kind;
	const void *data;
	size_t data_size;
};

struct page {
	uint64_t space, number, start;
};

/* Python makes it, of zeros but for the first five. An offset of 0 means no such columns. */
struct filler {
	struct tracerd_reader *reader;
	uint64_t kinds; /* a bit for each that is to have rows */
	size_t stride, value_offset, physical_offset;
	int64_t status; /* of the reader, once it has no more */
	const struct tracerd_batch *batch;
	size_t next;
	void *pages; /* a tree of struct page */
	struct page *recent[RECENT_PAGES];
};

static int compare_pages(const void *one, const void *other)
{
	return memcmp(one, other, offsetof(struct page, start));
}

static struct page *find_page(struct filler *filler, uint64_t address)
{
	struct page key = {filler->batch->space, address / PAGE, 0};
	struct page **recent = &filler->recent[key.number % RECENT_PAGES];

	if (*recent && (*recent)->number == key.number && (*recent)->space == key.space)
		return *recent;

	struct page **found = tfind(&key, &filler->pages, compare_pages);

	return found ? *recent = *found : NULL;
}

static bool place_page(struct filler *filler, const uint64_t *fields)
{
	struct page *page = find_page(filler, fields[0]),
		    *fresh = page ? NULL : malloc(sizeof(*page));

	if (!page && !fresh)
		return false;
	*(page ?: fresh) = (struct page){filler->batch->space, fields[0] / PAGE, fields[2]};
	if (page || tsearch(fresh, &filler->pages, compare_pages))
		return true;
	free(fresh);
	return false;
}

static void add_columns(struct filler *filler, const struct tracerd_record *record, char *row)
{
	const struct tracerd_record *end = filler->batch->records + filler->batch->count;

	if (filler->physical_offset) {
		uint64_t address = ((const struct row *)row)->address;
		const struct page *page =
			record->kind <= TRACERD_FLUSH ? find_page(filler, address) : NULL;

		*(uint64_t *)(row + filler->physical_offset) =
			page && page->start ? page->start + address % PAGE : 0;
	}
	if (!filler->value_offset)
		return;

	struct value_columns *columns = (struct value_columns *)(row + filler->value_offset);

	*columns = (struct value_columns){0};
	while (++record < end && record->kind == TRACERD_VALUE) {
		memcpy(columns->data + columns->size, &record->value, sizeof(record->value));
		columns->size += record->size;
	}
}

static uint64_t field_of(const struct tracerd_record *record, enum field_format format)
{
	int index = event_field_index(event_kind(record->kind), format);

	return index < 0 ? 0 : record->event->fields[index];
}

static bool has_record(struct filler *filler)
{
	if (filler->batch && filler->next < filler->batch->count)
		return true;
	filler->next = 0;
	filler->batch = NULL;
	if (filler->status == TRACERD_OK)
		filler->status = tracerd_reader_next(filler->reader, &filler->batch);
	return filler->status == TRACERD_OK;
}

static bool is_wanted(uint64_t kinds, unsigned kind)
{
	return kinds >> (kind < 64 ? kind : 63) & 1;
}

/* Returns how many rows it has filled; fewer than there is room for only at the end. */
size_t rows_fill(struct filler *filler, char *rows, size_t room)
{
	const size_t stride = filler->stride;
	const uint64_t kinds = filler->kinds;
	const bool has_columns = filler->value_offset || filler->physical_offset;
	char *at = rows, *end = rows + room * stride;

	while (at < end && has_record(filler)) {
		const struct tracerd_batch batch = *filler->batch;
		const struct tracerd_record *record = batch.records + filler->next;

		for (; record < batch.records + batch.count && at < end; record++) {
			if (record->kind == TRACERD_PHYSICAL && filler->physical_offset &&
			    !place_page(filler, record->event->fields))
				filler->status = TRACERD_ERROR_SYSTEM;
			if (!is_wanted(kinds, record->kind))
				continue;
			if (__builtin_expect(record->kind <= TRACERD_FLUSH, true))
				*(struct row *)at = (struct row){record->instruction->pc,
								 record->address,
								 record->size,
								 batch.time,
								 record->instruction->index,
								 batch.tid,
								 batch.pid,
								 record->kind,
								 record->flags,
								 record->lane,
								 record->instruction->branch};
			else
				*(struct row *)at = (struct row){field_of(record, FIELD_PC),
								 field_of(record, FIELD_ADDRESS),
								 field_of(record, FIELD_SIZE),
								 batch.time,
								 UINT32_MAX,
								 batch.tid,
								 batch.pid,
								 .kind = record->kind};
			if (has_columns)
				add_columns(filler, record, at);
			at += stride;
		}
		filler->next = record - batch.records;
	}
	return (at - rows) / stride;
}

/* Stops after one that has data, which lasts only until the next call. Returns 0 at the end. */
size_t rows_fill_markers(struct filler *filler, struct marker *markers, size_t room)
{
	size_t count = 0;

	while (count < room && !(count && markers[count - 1].data_size) && has_record(filler)) {
		const struct tracerd_batch *batch = filler->batch;
		const struct tracerd_record *record = &batch->records[filler->next++];

		if (!is_wanted(filler->kinds, record->kind))
			continue;
		markers[count] = (struct marker){.time = batch->time,
						 batch->tid,
						 batch->pid,
						 record->kind,
						 record->event->data,
						 record->event->data_size};
		memcpy(markers[count++].fields, record->event->fields, sizeof(markers->fields));
	}
	return count;
}

/* The next instruction whose index is not marked in `seen`; NULL at the end. */
const struct tracerd_instruction *rows_next_new_instruction(struct filler *filler,
							    const uint8_t *seen, size_t count)
{
	while (has_record(filler)) {
		const struct tracerd_instruction *instruction =
			filler->batch->records[filler->next++].instruction;

		if (instruction->index >= count || !seen[instruction->index])
			return instruction;
	}
	return NULL;
}

void rows_close(struct filler *filler)
{
	tdestroy(filler->pages, free);
	tracerd_reader_close(filler->reader);
	*filler = (struct filler){.status = TRACERD_END};
}

/* The name of an event, or with a number from 0 that of its field; NULL if there is none. */
const char *rows_event_name(unsigned kind, int field)
{
	return field < 0 ? event_kind(kind)->name : event_kind(kind)->fields[field].name;
}
