/* What is written is read back, in every way of reading. */
#include "proto/write/slice.h"
#include "tests/unit/proto/model.h"

#include <unistd.h>

#define OPTIONS(...) \
	(&(struct tracerd_options){.size = sizeof(struct tracerd_options), __VA_ARGS__})

static void check_reading(const struct model *model, int fd, const struct tracerd_options *options)
{
	struct reading reading = read_rows(fd, options);

	assert_model_read(model, &reading);
	assert_true(reading.is_in_time_order || (options && options->order));
	reading_clear(&reading);
}

static void check_all_readings(const struct model *model)
{
	int pipe = pipe_of_fd(model->fd);

	check_reading(model, model->fd, NULL);
	check_reading(model, model->fd, OPTIONS(.order = TRACERD_ORDER_PER_THREAD));
	check_reading(model, pipe, NULL);
	close(pipe);
}

/* Threads take turns, and from time to time all catch up for a watermark. */
static struct model *busy_model(uint32_t seed, unsigned threads, unsigned turns)
{
	struct model *model = model_new(seed, 0);

	for (unsigned i = 0; i < threads; i++)
		model_event(model_start_thread(model, i), TRACERD_MAP, model->mapping, 0);
	for (unsigned turn = 1; turn <= turns; turn++) {
		struct model_thread *thread =
			model->threads->pdata[g_rand_int(model->random) % threads];

		model_run(thread, turn % 7 ? turn % 5 : 3000, turn % 3 * 5);
		model_event(thread, turn % 11 ? TRACERD_SYSCALL : TRACERD_WINDOW_START, turn,
			    -turn);
		if (turn % 13 == 0)
			model_event(thread, TRACERD_LOSS, TRACERD_LOSS_SAMPLES, turn);
		if (turn % 50)
			continue;
		writer_watermark(model->writer, thread->time);
		for (unsigned i = 0; i < threads; i++) {
			struct model_thread *other = model->threads->pdata[i];

			other->time = MAX(other->time, thread->time);
		}
	}
	model_finish(model);
	return model;
}

static void one_thread(void **state)
{
	struct model *model = busy_model(1, 1, 200);

	(void)state;
	check_all_readings(model);
	model_free(model);
}

static void threads_merge_by_time(void **state)
{
	struct model *model = busy_model(2, 9, 300);

	(void)state;
	check_all_readings(model);
	model_free(model);
}

static void both_forms_of_the_encoder_agree(void **state)
{
	struct model *usual = busy_model(9, 1, 100);

	(void)state;
	slice_avoids_avx2 = true;

	struct model *plain = busy_model(9, 1, 100);
	g_autoptr(GByteArray) usual_bytes = bytes_of_fd(usual->fd);
	g_autoptr(GByteArray) plain_bytes = bytes_of_fd(plain->fd);

	slice_avoids_avx2 = false;
	assert_int_equal(usual_bytes->len, plain_bytes->len);
	assert_memory_equal(usual_bytes->data, plain_bytes->data, plain_bytes->len);
	model_free(usual);
	model_free(plain);
}

static void thousands_of_tiny_threads(void **state)
{
	struct model *model = model_new(3, 0);

	(void)state;
	for (unsigned i = 0; i < 2000; i++)
		model_run(model_start_thread(model, i), 3, 2);
	model_finish(model);
	check_all_readings(model);
	model_free(model);
}

static void *run_for_a_while(void *thread)
{
	for (unsigned i = 0; i < 30; i++)
		model_run(thread, 1000, 20);
	return NULL;
}

static void streams_run_while_blocks_are_defined(void **state)
{
	struct model *model = model_new(4, 0);
	struct block block = model->blocks[0];
	GThread *threads[4];

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		threads[i] = g_thread_new("stream", run_for_a_while, model_start_thread(model, 0));
	for (unsigned i = 0; i < 50000; i++) {
		block.instructions[0].pc = i;
		assert_int_not_equal(writer_define_block(model->writer, &block), 0);
		if (i % 5000 == 0)
			writer_watermark(model->writer, 0);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		g_thread_join(threads[i]);
	model_finish(model);
	check_all_readings(model);
	model_free(model);
}

static void keep_rows(struct model *model, bool (*keep)(const struct row *))
{
	for (size_t i = 0; i < model->threads->len; i++) {
		GArray *rows = ((struct model_thread *)model->threads->pdata[i])->rows;
		size_t kept = 0;

		for (size_t at = 0; at < rows->len; at++)
			if (keep(&g_array_index(rows, struct row, at)))
				g_array_index(rows, struct row, kept++) =
					g_array_index(rows, struct row, at);
		g_array_set_size(rows, kept);
	}
}

static bool is_not_instruction(const struct row *row)
{
	return row->kind != TRACERD_INSTR;
}

static bool is_event_or_varies(const struct row *row)
{
	return row->kind >= TRACERD_THREAD_START || row->varies;
}

static bool is_event(const struct row *row)
{
	return row->kind >= TRACERD_THREAD_START;
}

static void only_what_is_wanted(void **state)
{
	struct model *model = busy_model(5, 3, 100);

	(void)state;
	keep_rows(model, is_not_instruction);
	check_reading(model, model->fd,
		      OPTIONS(.want = TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS));
	keep_rows(model, is_event_or_varies);
	check_reading(model, model->fd,
		      OPTIONS(.want = TRACERD_WANT_VARYING_ACCESSES | TRACERD_WANT_EVENTS));
	keep_rows(model, is_event);
	check_reading(model, model->fd, OPTIONS(.want = TRACERD_WANT_EVENTS));
	model_free(model);
}

struct tally {
	uint64_t kinds[TRACERD_PLACEMENT + 1];
	uint64_t pcs, bytes, lost, maps_of_others;
};

static void tally_block(struct tally *tally, const struct tracerd_record *record)
{
	const struct tracerd_fixed_accesses *fixed = &record->block->fixed[record->size - 1];

	tally->kinds[TRACERD_INSTR] += record->size;
	for (unsigned kind = 0; kind < G_N_ELEMENTS(fixed->count); kind++) {
		tally->kinds[TRACERD_READ + kind] += fixed->count[kind];
		tally->bytes += fixed->bytes[kind];
	}
	for (size_t i = 0; i < record->size; i++) {
		tally->pcs += record->block->instructions[i]->pc;
		tally->lost +=
			!!(record->block->instructions[i]->flags & TRACERD_INSTRUCTION_OPAQUE);
	}
}

static void tally_share(struct tally *tally, int fd, uint32_t share, uint32_t shares)
{
	const uint32_t want = TRACERD_WANT_BLOCKS | TRACERD_WANT_VARYING_ACCESSES |
			      TRACERD_WANT_EVENTS | TRACERD_WANT_LAYOUT;
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;

	tracerd_reader_open(fd, OPTIONS(.want = want, .share = share, .shares = shares), &reader);
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		for (const struct tracerd_record *record = batch->records;
		     record < batch->records + batch->count; record++) {
			if (record->kind == TRACERD_BLOCK) {
				tally_block(tally, record);
			} else if (record->flags & TRACERD_RECORD_OTHER_SHARE) {
				tally->maps_of_others += record->kind == TRACERD_MAP;
			} else {
				tally->kinds[record->kind]++;
				tally->bytes += record->size;
				tally->lost +=
					record->kind == TRACERD_LOSS ? record->event->fields[1] : 0;
			}
		}
	}
	assert_non_null(tracerd_reader_footer(reader));
	tracerd_reader_close(reader);
}

static void shares_of_blocks_add_up(void **state)
{
	const unsigned threads = 4, shares = 3;
	struct model *model = busy_model(6, threads, 200);
	struct tally expected = {.maps_of_others = threads * (shares - 1)}, found = {0};

	(void)state;
	for (unsigned i = 0; i < threads; i++) {
		const GArray *rows = ((struct model_thread *)model->threads->pdata[i])->rows;

		for (size_t at = 0; at < rows->len; at++) {
			const struct row *row = &g_array_index(rows, struct row, at);

			expected.kinds[row->kind]++;
			expected.pcs += row->kind == TRACERD_INSTR ? row->pc : 0;
			expected.bytes += row->kind == TRACERD_INSTR ? 0 : row->size;
		}
	}
	for (unsigned share = 0; share < shares; share++)
		tally_share(&found, model->fd, share, shares);

	struct writer_totals totals = writer_totals(model->writer);

	expected.lost = totals.lost;
	assert_memory_equal(&found, &expected, sizeof(found));
	assert_int_equal(totals.instructions, expected.kinds[TRACERD_INSTR]);
	assert_int_equal(totals.threads, threads);
	model_free(model);
}

static void tails_lack_their_first_instructions(void **state)
{
	struct model *model = model_new(7, 0);
	struct model_thread *thread = model_start_thread(model, 0);
	uint64_t run[1 + BLOCK_MAX_VALUES];

	(void)state;
	for (unsigned i = 0; i < G_N_ELEMENTS(run); i++)
		run[i] = 0x1000 * i + 5;
	for (unsigned block = 0; block < MODEL_BLOCKS; block++) {
		unsigned last = block % model->blocks[block].count;

		run[0] = writer_run_word(model->writer, model->paths[block] + last);
		assert_int_equal(writer_run_records(model->writer, run[0]),
				 last + 1 + model->blocks[block].instructions[last].operands_end);
		assert_int_equal(writer_run_length(model->writer, run[0]), last + 1);
		for (unsigned skip = 0; skip <= last + 1; skip++) {
			assert_true(stream_append_tail(thread->stream, run, skip));
			model_expect_run(thread, block, skip, last, run + 1);
		}
		assert_false(stream_append_tail(thread->stream, run, last + 2));
	}
	model_finish(model);
	check_all_readings(model);
	model_free(model);
}

static void invalid_words_leave_the_stream_whole(void **state)
{
	struct model *model = model_new(8, 0);
	struct model_thread *thread = model_start_thread(model, 0);
	unsigned values = model->blocks[0].instructions[0].values_end;
	const uint64_t good = run_word(model->paths[0], values);
	const uint64_t bad[] = {
		0, 1, good + 1, run_word(1 << 20, 0), UINT64_MAX, good | 1ULL << 40};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
		uint64_t words[2 * (1 + BLOCK_MAX_VALUES)] = {good};

		words[1 + values] = bad[i];
		assert_int_equal(writer_run_length(model->writer, bad[i]), -1);
		assert_false(stream_append(thread->stream, words, G_N_ELEMENTS(words)));
		model_expect_run(thread, 0, 0, 0, words + 1);
		model_run(thread, 10, 3);
	}
	assert_false(stream_append(thread->stream, (const uint64_t[]){RUN_STAMP, 99}, 2));
	model_stamp(thread, 0, 5);
	model_finish(model);
	check_all_readings(model);
	model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_thread),
		cmocka_unit_test(threads_merge_by_time),
		cmocka_unit_test(both_forms_of_the_encoder_agree),
		cmocka_unit_test(thousands_of_tiny_threads),
		cmocka_unit_test(streams_run_while_blocks_are_defined),
		cmocka_unit_test(only_what_is_wanted),
		cmocka_unit_test(shares_of_blocks_add_up),
		cmocka_unit_test(tails_lack_their_first_instructions),
		cmocka_unit_test(invalid_words_leave_the_stream_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
