/* The table of blocks against a list that is searched in full, and the findings against a tally. */
#include "client/model/findings/findings.h"
#include "common/cleanup.h"
#include "proto/file.h"
#include "proto/writer.h"
#include "tests/unit/random.h"

#include <sys/mman.h>

#define BASE UINT64_C(0x7f0000000000)

struct slow_block {
	uint64_t start, size;
	uint64_t freed_at; /* 0 while it is live */
	uint64_t earlier_sizes[EARLIER_LIVES];
	unsigned earlier_count;
};

#define FOR_EACH_BLOCK(list)                                               \
	for (struct slow_block *block = (struct slow_block *)(list)->data; \
	     block < (struct slow_block *)(list)->data + (list)->len; block++)

static struct slow_block *slow_below(GArray *list, uint64_t address)
{
	struct slow_block *best = NULL;

	FOR_EACH_BLOCK (list)
		if (block->start <= address && (!best || block->start > best->start))
			best = block;
	return best;
}

static struct slow_block *slow_above(GArray *list, uint64_t address)
{
	struct slow_block *best = NULL;

	FOR_EACH_BLOCK (list)
		if (block->start > address && (!best || block->start < best->start))
			best = block;
	return best;
}

static void slow_forget(GArray *list, uint64_t start, uint64_t end)
{
	for (unsigned i = list->len; i--;) {
		const struct slow_block *block = &g_array_index(list, struct slow_block, i);

		if (block->start < end && block->start + MAX(block->size, 1) > start)
			g_array_remove_index_fast(list, i);
	}
}

static void slow_allocate(GArray *list, uint64_t start, uint64_t size)
{
	const struct slow_block *old = slow_below(list, start);
	struct slow_block fresh = {.start = start, .size = size};

	if (old && old->start == start) {
		fresh.earlier_count = MIN(old->earlier_count + 1, EARLIER_LIVES);
		fresh.earlier_sizes[0] = old->size;
		memcpy(fresh.earlier_sizes + 1, old->earlier_sizes,
		       (EARLIER_LIVES - 1) * sizeof(uint64_t));
	}
	slow_forget(list, start, start + MAX(size, 1));
	g_array_append_val(list, fresh);
}

static void slow_limit_freed(GArray *list, size_t limit)
{
	struct slow_block *oldest = NULL;
	size_t freed = 0;

	FOR_EACH_BLOCK (list)
		if (block->freed_at && (!freed++ || block->freed_at < oldest->freed_at))
			oldest = block;
	if (freed > limit)
		g_array_remove_index_fast(list, oldest - (struct slow_block *)list->data);
}

static void assert_same(const struct heap_block *block, const struct slow_block *slow)
{
	assert_int_equal(!block, !slow);
	if (!block || !slow)
		return;
	assert_int_equal(block->start, slow->start);
	assert_int_equal(block->life.size, slow->size);
	assert_int_equal(block_is_live(block), !slow->freed_at);
	for (unsigned i = 0; i < slow->earlier_count; i++)
		assert_int_equal(block_earlier(block, i)->size, slow->earlier_sizes[i]);
	assert_null(block_earlier(block, slow->earlier_count));
}

static void change_one(struct blocks *blocks, GArray *list, struct slow_block *slow, uint64_t step,
		       GRand *random)
{
	struct heap_block *block = blocks_starting_at(blocks, slow->start);

	assert_same(block, slow);
	if (slow->freed_at) {
		blocks_restore(blocks, block);
		slow->freed_at = 0;
	} else if (slow->size > 1 && !below(random, 8)) {
		uint64_t kept = 1 + below(random, slow->size - 1);
		struct slow_block rest = {.start = slow->start + kept, .size = slow->size - kept};

		blocks_split(blocks, rest.start);
		slow->size = kept;
		g_array_append_val(list, rest);
	} else {
		block->life.freed.tid = 1;
		blocks_free(blocks, block);
		slow->freed_at = step;
		slow_limit_freed(list, blocks->max_freed);
	}
}

static void change_at(struct blocks *blocks, GArray *list, uint64_t address, uint64_t size,
		      uint64_t step, GRand *random)
{
	struct slow_block *slow = slow_below(list, address);
	uint64_t choice = below(random, 100);

	if (choice < 55) {
		blocks_allocate(blocks, address, size);
		slow_allocate(list, address, size);
	} else if (choice < 57) {
		blocks_forget(blocks, address, address + 1 + 4 * size);
		slow_forget(list, address, address + 1 + 4 * size);
	} else if (slow) {
		change_one(blocks, list, slow, step, random);
	}
}

static void compare_at(const struct blocks *blocks, GArray *list, uint64_t address)
{
	const struct slow_block *slow = slow_below(list, address);

	assert_same(blocks_near(blocks, address).below, slow);
	assert_same(blocks_near(blocks, address).above, slow_above(list, address));
	assert_same(blocks_starting_at(blocks, address),
		    slow && slow->start == address ? slow : NULL);
	assert_same(blocks_holding(blocks, address),
		    slow && address - slow->start < slow->size ? slow : NULL);
}

static void compare_blocks(unsigned seed, uint32_t places, uint64_t alignment, uint32_t max_size)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct slow_block));
	struct blocks blocks;

	blocks_init(&blocks);
	blocks.max_freed = 50;
	for (uint64_t step = 1; step < 8000; step++) {
		uint64_t address = BASE + skewed(random, places) * alignment;

		change_at(&blocks, list, address, skewed(random, max_size), step, random);
		assert_int_equal(blocks.count, list->len);
		address = BASE - 2 + skewed(random, places + 1) * alignment;
		compare_at(&blocks, list, address + below(random, 4));
	}
	blocks_clear(&blocks);
}

#define PROCESSES 4

/* Any process may fork, and its child takes the place of another. */
static void forked_blocks_agree_with_copied_lists(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	struct blocks blocks[PROCESSES];
	GArray *lists[PROCESSES];

	for (size_t i = 0; i < PROCESSES; i++) {
		blocks_init(&blocks[i]);
		lists[i] = g_array_new(false, false, sizeof(struct slow_block));
	}
	for (uint64_t step = 1; step < 30000; step++) {
		size_t one = below(random, PROCESSES), other = 1 + below(random, PROCESSES - 1);
		uint64_t address = BASE + 16 * (uint64_t)below(random, 2000);

		change_at(&blocks[one], lists[one], address, skewed(random, 400), step, random);
		if (one != other && !below(random, 50)) {
			blocks_empty(&blocks[other]);
			blocks_copy(&blocks[other], &blocks[one]);
			assert_int_equal(blocks[other].count, 0);
			g_array_unref(lists[other]);
			lists[other] = g_array_copy(lists[one]);
			FOR_EACH_BLOCK (lists[other])
				block->earlier_count = 0;
		}
		compare_at(&blocks[other], lists[other], BASE - 2 + below(random, 16 * 2001));
	}
	for (size_t i = 0; i < PROCESSES; i++) {
		blocks_clear(&blocks[i]);
		g_array_unref(lists[i]);
	}
}

static void blocks_agree_with_a_list(G_GNUC_UNUSED void **state)
{
	compare_blocks(1, 20, 16, 64);
	compare_blocks(2, 20000, 1, 40);
	compare_blocks(3, 8000, 16, 30000);
	/* These all meet in the caches. */
	compare_blocks(4, 600, UINT64_C(1) << 24, 1 << 26);
}

static void history_is_bounded(G_GNUC_UNUSED void **state)
{
	struct blocks blocks;

	blocks_init(&blocks);
	blocks_allocate(&blocks, 16, 1);

	const struct heap_block *kept = blocks_allocate(&blocks, 16, 2);

	assert_int_equal(block_earlier(kept, 0)->size, 1);
	for (uint64_t i = 0; i < 3 * (uint64_t)MAX_FREED_BLOCKS; i++) {
		blocks_allocate(&blocks, BASE + 16 * i, 8);

		struct heap_block *block = blocks_allocate(&blocks, BASE + 16 * i, 9);

		block->life.freed.tid = 1;
		blocks_free(&blocks, block);
	}
	assert_int_equal(blocks.count, 1 + MAX_FREED_BLOCKS);
	assert_in_range(blocks.records.total, 0, 3 * sizeof(*kept) * MAX_FREED_BLOCKS);
	assert_ptr_equal(blocks_starting_at(&blocks, 16), kept);
	assert_null(block_earlier(kept, 0));
	blocks_clear(&blocks);
}

#define CELLS 40
#define CELL_BYTES 256
#define STACKS 5

/* Each cell of memory holds at most one block, at its start. */
struct tally {
	struct cell {
		bool was_used, is_live;
		uint64_t size, stack, family;
		uint64_t largest; /* of all that it has held */
	} cells[CELLS];
	uint64_t at_peak[STACKS], peak;
	GString *errors;
};

static void tally_live(const struct tally *tally, uint64_t bytes[STACKS])
{
	memset(bytes, 0, STACKS * sizeof(*bytes));
	for (const struct cell *cell = tally->cells; cell < tally->cells + CELLS; cell++)
		bytes[cell->stack] += cell->is_live ? cell->size : 0;
}

static void tally_allocation(struct tally *tally, struct cell *cell, struct cell contents)
{
	uint64_t bytes[STACKS], total = 0;

	contents.largest = MAX(cell->largest, contents.size);
	*cell = contents;
	tally_live(tally, bytes);
	for (size_t i = 0; i < STACKS; i++)
		total += bytes[i];
	if (total > tally->peak)
		memcpy(tally->at_peak, bytes, sizeof(bytes));
	tally->peak = MAX(tally->peak, total);
}

static void tally_free(struct tally *tally, struct cell *cell, uint64_t offset, uint64_t family)
{
	const char *error = NULL;

	if (offset || !cell->was_used)
		error = "invalid-free";
	else if (!cell->is_live)
		error = "double-free";
	else if (family != cell->family)
		error = "mismatched-free";
	if (error)
		g_string_append_printf(
			tally->errors, "%s %d\n", error,
			cell->was_used && (!offset || offset < cell->size) ? (int)cell->size : 0);
	cell->is_live &= offset != 0;
}

/* Three threads take turns. Each free has a stack of its own, so that no findings are merged. */
static void write_events(struct writer *writer, struct tally *tally, GRand *random)
{
	struct stream *streams[3];

	for (uint32_t i = 0; i < G_N_ELEMENTS(streams); i++) {
		streams[i] = stream_open(writer, 7, 7 + i, 0, i);
		STREAM_EVENT(streams[i], TRACERD_THREAD_START, 0);
	}
	for (uint64_t ticks = 10; ticks < 4000; ticks++) {
		struct stream *stream = streams[below(random, G_N_ELEMENTS(streams))];
		unsigned index = below(random, CELLS), family = below(random, 10) / 9;
		uint64_t address = BASE + (uint64_t)index * CELL_BYTES;
		struct cell *cell = &tally->cells[index];

		stream_advance(stream, ticks);
		if (!cell->is_live && below(random, 10)) {
			tally_allocation(tally, cell,
					 (struct cell){true, true, below(random, CELL_BYTES),
						       below(random, STACKS), .family = family});
			STREAM_EVENT(stream, TRACERD_ALLOCATE, address, cell->size, cell->stack,
				     family);
		} else {
			uint64_t offset = below(random, 10) ? 0 : below(random, CELL_BYTES);

			/* What is left of an earlier block may be blamed there. */
			if (offset >= cell->size && offset < cell->largest)
				offset = 0;
			tally_free(tally, cell, offset, family);
			STREAM_EVENT(stream, TRACERD_FREE, address + offset, ticks, family);
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
		stream_close(streams[i]);
}

static void write_trace(int fd, struct tally *tally, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autoptr(json_t) header = json_pack("{sb}", "launched", true);
	g_autoptr(trace_file_t) file = trace_file_new(fd, 0);
	struct writer *writer = writer_new(trace_file_write, file);

	writer_start(writer, header, &(struct writer_clock){.ticks_per_second = 1000000000});
	write_events(writer, tally, random);
	assert_true(writer_finish(writer, NULL, NULL) && trace_file_finish(file, NULL));
	writer_free(writer);
	lseek(fd, 0, SEEK_SET);
}

static void assert_findings_are(const struct findings *findings, const struct tally *tally)
{
	g_autoptr(GString) errors = g_string_new(NULL);
	struct sites *sites = findings->program->sites;
	uint64_t live[STACKS];
	const json_t *finding;
	size_t index;

	json_array_foreach (findings->list, index, finding)
		g_string_append_printf(
			errors, "%s %d\n", json_text_at(finding, "kind"),
			(int)json_count_at(json_object_get(finding, "block"), "size"));
	assert_true(index > 100);
	assert_string_equal(errors->str, tally->errors->str);
	tally_live(tally, live);
	for (size_t stack = 0; stack < STACKS; stack++) {
		const struct heap_site *site =
			TABLE_ROW(&sites->by_stack, &(struct heap_site){.stack = stack}, space);

		assert_int_equal(site->live.bytes, live[stack]);
		assert_int_equal(site_at_peak(sites, site).bytes, tally->at_peak[stack]);
	}
}

static void findings_agree_with_a_tally(G_GNUC_UNUSED void **state)
{
	for (unsigned seed = 0; seed < 8; seed++) {
		AUTO_CLOSE int fd = memfd_create("trace", 0);
		SCOPE_UNTIL_RETURN;
		g_autoptr(GString) errors = g_string_new(NULL);
		struct tally tally = {.errors = errors};
		const struct tracerd_batch *batch;
		struct tracerd_reader *reader;

		write_trace(fd, &tally, seed);
		assert_int_equal(tracerd_reader_open(fd, NULL, &reader), TRACERD_OK);

		struct findings *findings = findings_new(program_new(reader, NULL, NULL));

		findings->program->sites = SCOPE_NEW(struct sites, 1);
		while (tracerd_reader_next(reader, &batch) == TRACERD_OK)
			for (size_t i = 0; i < batch->count; i++)
				findings_follow(findings, batch, &batch->records[i]);
		assert_findings_are(findings, &tally);
		tracerd_reader_close(reader);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_agree_with_a_list),
		cmocka_unit_test(forked_blocks_agree_with_copied_lists),
		cmocka_unit_test(history_is_bounded),
		cmocka_unit_test(findings_agree_with_a_tally),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
