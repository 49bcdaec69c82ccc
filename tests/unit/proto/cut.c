/* trace-report cut gives just the records that a plain filter over the model's rows does. */
#include "client/report/framework/analysis.h"
#include "client/report/subcommands.h"
#include "common/error.h"
#include "proto/format/chunk.h"
#include "tests/unit/proto/model.h"

#include <sys/mman.h>
#include <unistd.h>

#define THREADS 3
#define TURNS 90
#define TURNS_PER_WINDOW 30
#define ANY UINT64_MAX

struct part {
	uint64_t thread, window, from, count;
};

static struct model *model;

/* Threads take turns, which are a microsecond apart. The first maps the code. */
static int make_model(void **state)
{
	(void)state;
	model = model_new(1, 0);
	for (unsigned i = 0; i < THREADS; i++)
		model_start_thread(model, 0);
	model_event(model->threads->pdata[0], TRACERD_MAP, model->mapping, 0);
	writer_note(model->writer, TRACERD_NOTE_MODULE, model->mapping, "{}", 2);
	for (unsigned turn = 0; turn < TURNS; turn++) {
		struct model_thread *thread = model->threads->pdata[turn % THREADS];

		if (turn % 7 == 0)
			writer_watermark(model->writer, 1000 * turn);
		model_stamp(thread, 1000 * turn + 1, turn % 2);
		if (turn % TURNS_PER_WINDOW < THREADS)
			model_event(thread, TRACERD_WINDOW_START, turn / TURNS_PER_WINDOW, 0);
		model_run(thread, 40, 0);
	}
	model_finish(model);
	return 0;
}

static int free_model(void **state)
{
	(void)state;
	model_free(model);
	return 0;
}

static void expect_part(const struct part *part, GArray *expected)
{
	uint64_t position = 0;

	for (unsigned turn = 0; turn < TURNS; turn++) {
		const GArray *rows =
			((struct model_thread *)model->threads->pdata[turn % THREADS])->rows;

		if ((part->thread != ANY && part->thread != turn % THREADS) ||
		    (part->window != ANY && part->window != turn / TURNS_PER_WINDOW))
			continue;
		for (size_t i = 0; i < rows->len; i++) {
			const struct row *row = &g_array_index(rows, struct row, i);

			if (row->time != 1000 * turn + 1 || row->kind > TRACERD_FLUSH)
				continue;
			position += row->kind == TRACERD_INSTR;
			if (position > part->from && position - part->from <= part->count)
				g_array_append_vals(expected, row, 1);
		}
	}
}

/* Each thread must start, with the mapping known, before it runs, and must end. */
static void read_part(int fd, GArray *found)
{
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;
	bool is_running[THREADS] = {false}, is_mapped = false;

	tracerd_reader_open(fd, NULL, &reader);
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		for (const struct tracerd_record *record = batch->records;
		     record < batch->records + batch->count; record++) {
			struct row row = row_of(batch, record);

			assert_int_equal(is_running[batch->tid - MODEL_PID],
					 row.kind != TRACERD_THREAD_START);
			is_running[batch->tid - MODEL_PID] = row.kind != TRACERD_THREAD_END;
			is_mapped |= row.kind == TRACERD_MAP;
			if (row.kind > TRACERD_FLUSH)
				continue;
			assert_true(is_mapped);
			g_array_append_val(found, row);
		}
	}
	assert_non_null(tracerd_reader_footer(reader));
	assert_string_equal(tracerd_reader_note(reader, TRACERD_NOTE_MODULE, model->mapping, NULL),
			    "{}");
	assert_memory_equal(is_running, (bool[THREADS]){false}, sizeof(is_running));
	tracerd_reader_close(reader);
}

static bool run_cut(int in, int out, const struct part *part, GError **error)
{
	SCOPE_UNTIL_RETURN;
	g_autoptr(GString) line = g_string_new(NULL);
	int status = 0;

	g_string_printf(line, "cut /dev/fd/%d -o /dev/fd/%d --skip-instrs %lu", in, out,
			part->from);
	if (part->count != ANY)
		g_string_append_printf(line, " --max-instrs %lu", part->count);
	if (part->thread != ANY)
		g_string_append_printf(line, " --thread %lu", MODEL_PID + part->thread);
	if (part->window != ANY)
		g_string_append_printf(line, " --window %lu", part->window);

	g_auto(GStrv) argv = g_strsplit(line->str, " ", -1);

	return analysis_find("cut")->run(g_strv_length(argv), argv, &status, error);
}

static void check_part(int in, struct part part)
{
	g_autoptr(GArray) expected = g_array_new(false, false, sizeof(struct row));
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct row));
	int out = memfd_create("part", MFD_CLOEXEC);

	assert_true(run_cut(in, out, &part, NULL));
	expect_part(&part, expected);
	read_part(out, found);
	assert_int_not_equal(expected->len, 0);
	assert_int_equal(found->len, expected->len);
	assert_same_rows(expected, found, found->len);
	close(out);
}

static void threads_and_windows(void **state)
{
	(void)state;
	check_part(model->fd, (struct part){ANY, ANY, 0, ANY});
	check_part(model->fd, (struct part){2, ANY, 0, ANY});
	check_part(model->fd, (struct part){ANY, 1, 0, ANY});
	check_part(model->fd, (struct part){1, 2, 100, 1000});
}

static void ranges(void **state)
{
	uint64_t total = writer_totals(model->writer).instructions;
	int pipe = pipe_of_fd(model->fd);

	(void)state;
	for (uint64_t from = 0; from < total; from += 397) {
		check_part(model->fd, (struct part){ANY, ANY, from, 1 + from % 700});
		check_part(model->fd, (struct part){1, ANY, from / 4, 1 + from % 3});
	}
	check_part(model->fd, (struct part){ANY, ANY, total - 1, ANY});
	check_part(pipe, (struct part){ANY, ANY, total / 2, 500});
	close(pipe);
}

static void earlier_chunks_are_not_read(void **state)
{
	g_autoptr(GByteArray) bytes = bytes_of_fd(model->fd);
	struct chunk_header header;
	unsigned spoiled = 0;

	(void)state;
	for (size_t at = sizeof(struct preamble); at < bytes->len; at += header.size) {
		memcpy(&header, bytes->data + at, sizeof(header));
		at += sizeof(header);
		if (header.type == CHUNK_RECORDS && !header.flags &&
		    header.last_time < 1000 * TURNS / 2) {
			memset(bytes->data + at, 0, header.size);
			spoiled++;
		}
	}

	int fd = fd_of_bytes(bytes->data, bytes->len);

	assert_int_not_equal(spoiled, 0);
	check_part(fd, (struct part){ANY, ANY, writer_totals(model->writer).instructions * 3 / 4,
				     2000});
	close(fd);
}

static void an_empty_part_is_an_error(void **state)
{
	const struct part parts[] = {
		{THREADS, ANY, 0, ANY},
		{ANY, 9, 0, ANY},
		{ANY, ANY, writer_totals(model->writer).instructions, ANY},
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		int out = memfd_create("part", MFD_CLOEXEC);
		g_autoptr(GError) error = NULL;

		assert_false(run_cut(model->fd, out, &parts[i], &error));
		assert_non_null(
			strstr(error->message, parts[i].from ? "leaves nothing" : "no such"));
		close(out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_and_windows),
		cmocka_unit_test(ranges),
		cmocka_unit_test(earlier_chunks_are_not_read),
		cmocka_unit_test(an_empty_part_is_an_error),
	};

	return cmocka_run_group_tests(tests, make_model, free_model);
}
