/* Size limits, failing outputs, and input that is cut, damaged or no trace at all. */
#include "proto/format/chunk.h"
#include "tests/unit/proto/model.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static struct model *small_model(void)
{
	struct model *model = model_new(1, 0);
	struct model_thread *threads[] = {model_start_thread(model, 0),
					  model_start_thread(model, 0)};

	for (unsigned i = 0; i < 6; i++) {
		model_run(threads[i % 2], 2, 0);
		writer_watermark(model->writer, 0);
	}
	model_finish(model);
	return model;
}

/* Returns how many rows were read, all of which must be right. */
static size_t check_prefix(const struct model *model, const struct reading *reading)
{
	size_t rows = 0;

	for (size_t i = 0; i < reading->threads->len; i++) {
		const struct model_thread *thread = model->threads->pdata[i];
		const GArray *found = reading_rows(reading, i);

		assert_same_rows(thread->rows, found, found->len);
		rows += found->len;
	}
	return rows;
}

static struct reading read_bytes(const void *bytes, size_t size)
{
	int fd = fd_of_bytes(bytes, size);
	struct reading reading = read_rows(fd, NULL);

	close(fd);
	return reading;
}

static size_t count_rows(const struct model *model)
{
	size_t rows = 0;

	for (size_t i = 0; i < model->threads->len; i++)
		rows += ((struct model_thread *)model->threads->pdata[i])->rows->len;
	return rows;
}

static void cut_anywhere(void **state)
{
	struct model *model = small_model();
	g_autoptr(GByteArray) bytes = bytes_of_fd(model->fd);
	size_t rows = 0, steps = 0;

	(void)state;
	for (size_t size = 1; size < bytes->len; size++) {
		struct reading reading = read_bytes(bytes->data, size);
		size_t found = check_prefix(model, &reading);

		assert_int_equal(reading.status, TRACERD_ERROR_CUT);
		assert_null(reading.footer);
		assert_true(found >= rows);
		steps += found > rows;
		rows = found;
		reading_clear(&reading);
	}
	assert_int_equal(rows, count_rows(model));
	/* One for each chunk of records: six turns, the second thread's start, and two ends. */
	assert_int_equal(steps, 9);
	model_free(model);
}

static void damaged_anywhere(void **state)
{
	struct model *model = small_model();
	g_autoptr(GByteArray) bytes = bytes_of_fd(model->fd);
	size_t rows = 0;

	(void)state;
	for (size_t at = sizeof(struct preamble); at < bytes->len; at++) {
		bytes->data[at] ^= 1 << at % 8;

		struct reading reading = read_bytes(bytes->data, bytes->len);

		assert_int_equal(reading.status, TRACERD_ERROR_DAMAGED);
		assert_true(check_prefix(model, &reading) >= rows);
		rows = check_prefix(model, &reading);
		reading_clear(&reading);
		bytes->data[at] ^= 1 << at % 8;
	}
	assert_int_equal(rows, count_rows(model));
	model_free(model);
}

static void check_refusal(const void *bytes, size_t size, enum tracerd_status status,
			  const char *words)
{
	struct reading reading = read_bytes(bytes, size);

	assert_int_equal(reading.status, status);
	assert_non_null(strstr(reading.error, words));
	reading_clear(&reading);
}

static void a_chunk_is_missing(void **state)
{
	struct model *model = small_model();
	g_autoptr(GByteArray) bytes = bytes_of_fd(model->fd);
	struct chunk_header header;

	(void)state;
	for (size_t at = sizeof(struct preamble); at < bytes->len - END_CHUNK_SIZE;
	     at += sizeof(header) + header.size) {
		g_autoptr(GByteArray) rest = bytes_of_fd(model->fd);

		memcpy(&header, bytes->data + at, sizeof(header));
		g_byte_array_remove_range(rest, at, sizeof(header) + header.size);
		check_refusal(rest->data, rest->len, TRACERD_ERROR_DAMAGED, "damaged");
	}
	model_free(model);
}

static void other_files_are_named(void **state)
{
	struct model *model = small_model();
	g_autoptr(GByteArray) bytes = bytes_of_fd(model->fd);

	(void)state;
	check_refusal("", 0, TRACERD_ERROR_NOT_A_TRACE, "empty");
	check_refusal("hi\n", 3, TRACERD_ERROR_NOT_A_TRACE, "not a trace");
	check_refusal(bytes->data + 1, bytes->len - 1, TRACERD_ERROR_NOT_A_TRACE, "not a trace");
	g_byte_array_append(bytes, (const uint8_t *)"\n", 1);
	check_refusal(bytes->data, bytes->len, TRACERD_ERROR_DAMAGED, "follow its end");
	bytes->data[offsetof(struct preamble, version)]++;
	check_refusal(bytes->data, bytes->len, TRACERD_ERROR_NEWER_VERSION, "newer version");
	model_free(model);
}

static enum tracerd_status status_of_open(int fd, const void *options)
{
	struct tracerd_reader *reader;
	enum tracerd_status status = tracerd_reader_open(fd, options, &reader);

	tracerd_reader_close(reader);
	return status;
}

static void options_of_other_releases(void **state)
{
	struct model *model = small_model();
	struct {
		struct tracerd_options known;
		uint64_t future;
	} options = {.known.size = sizeof(options)};

	(void)state;
	assert_int_equal(status_of_open(model->fd, &options), TRACERD_OK);
	assert_int_equal(status_of_open(-1, &options), TRACERD_ERROR_SYSTEM);
	options.future = 1;
	assert_int_equal(status_of_open(model->fd, &options), TRACERD_ERROR_INVALID_ARGUMENT);
	options.known =
		(struct tracerd_options){.size = sizeof(options.known), .share = 2, .shares = 2};
	assert_int_equal(status_of_open(model->fd, &options), TRACERD_ERROR_INVALID_ARGUMENT);
	options.known.size = offsetof(struct tracerd_options, share);
	assert_int_equal(status_of_open(model->fd, &options), TRACERD_OK);
	options.known.want = 1 << 20;
	assert_int_equal(status_of_open(model->fd, &options), TRACERD_ERROR_INVALID_ARGUMENT);
	model_free(model);
}

static void check_full_trace(const struct model *model)
{
	struct reading reading = read_rows(model->fd, NULL);
	json_int_t instructions = 0;

	assert_int_equal(reading.status, TRACERD_END);
	assert_true(json_is_true(json_object_get(reading.footer, "full")));
	assert_int_equal(reading.threads->len, model->threads->len);
	for (size_t i = 0; i < model->threads->len; i++) {
		const struct model_thread *thread = model->threads->pdata[i];
		const GArray *found = reading_rows(&reading, i);
		const struct row *last = &g_array_index(found, struct row, found->len - 1);

		assert_same_rows(thread->rows, found, found->len - 1);
		assert_int_equal(last->kind, TRACERD_THREAD_END);
		assert_int_equal(last->pc, TRACERD_END_DETACHED);
		for (size_t at = 0; at < found->len; at++)
			instructions += g_array_index(found, struct row, at).kind == TRACERD_INSTR;
	}
	assert_int_equal(json_integer_value(json_object_get(reading.footer, "instructions")),
			 instructions);
	reading_clear(&reading);
}

static void fill_to_limit(uint64_t limit, unsigned threads, size_t note_size)
{
	struct model *model = model_new(limit, limit);
	static const char note[10000];

	assert_true(trace_file_note(model->file, TRACERD_NOTE_MODULE, 1, note, note_size, NULL));
	for (unsigned i = 0; i < threads; i++)
		model_start_thread(model, 0);
	/* The first thread stays idle, and its start must not be lost for that. */
	for (unsigned turn = 0; !writer_is_full(model->writer); turn++)
		model_run(model->threads->pdata[1 + turn % (threads - 1)], 500, 50);
	model_finish(model);
	assert_in_range(trace_file_size(model->file), limit - 4096 - note_size / 2 - 100 * threads,
			limit);
	check_full_trace(model);
	model_free(model);
}

static void files_end_just_below_their_limit(void **state)
{
	(void)state;
	fill_to_limit(8 << 10, 2, 0);
	fill_to_limit(64 << 10, 2, 0);
	fill_to_limit(64 << 10, 20, 0);
	fill_to_limit(64 << 10, 3, 10000);
	fill_to_limit(1 << 20, 5, 100);
}

static bool fail_after_some(void *context, const void *bytes, size_t size, GError **error)
{
	int *calls_left = context;

	(void)bytes;
	(void)size;
	if ((*calls_left)-- > 0)
		return true;
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC, "no room");
	return false;
}

static void the_first_failure_sticks(void **state)
{
	(void)state;
	for (int good_calls = 0; good_calls < 5; good_calls++) {
		int calls_left = good_calls;
		struct writer *writer = writer_new(fail_after_some, &calls_left);
		g_autoptr(GError) error = NULL;

		writer_start(writer, NULL, &(struct writer_clock){.ticks_per_second = 1});

		struct stream *stream = stream_open(writer, 1, 1, 1, 0);

		STREAM_EVENT(stream, TRACERD_THREAD_START, 0);
		stream_close(stream);
		assert_false(writer_finish(writer, NULL, &error));
		assert_string_equal(error->message, "no room");
		assert_true(writer_failed(writer));
		assert_int_equal(calls_left, -1);
		writer_free(writer);
	}
}

static void a_full_disk_is_named(void **state)
{
	int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct trace_file *file = trace_file_new(fd, 0);
	struct writer *writer = writer_new(trace_file_write, file);
	g_autoptr(GError) error = NULL;

	(void)state;
	writer_start(writer, NULL, &(struct writer_clock){.ticks_per_second = 1});
	assert_true(writer_failed(writer));
	assert_false(trace_file_finish(file, &error));
	assert_true(g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC));
	writer_free(writer);
	trace_file_free(file);
	close(fd);
}

static void a_block_may_use_only_its_own_values(void **state)
{
	struct model *model = model_new(1, 0);
	const struct block block = {
		.count = 1,
		.instructions = {{.length = 1, .operands_end = 1, .values_end = 1}},
		.operands = {{.kind = TRACERD_READ, .size = 1, .base = 1}},
	};

	(void)state;
	assert_int_equal(writer_define_block(model->writer, &block), 0);
	assert_true(writer_failed(model->writer));
	model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cut_anywhere),
		cmocka_unit_test(damaged_anywhere),
		cmocka_unit_test(a_chunk_is_missing),
		cmocka_unit_test(other_files_are_named),
		cmocka_unit_test(options_of_other_releases),
		cmocka_unit_test(files_end_just_below_their_limit),
		cmocka_unit_test(the_first_failure_sticks),
		cmocka_unit_test(a_full_disk_is_named),
		cmocka_unit_test(a_block_may_use_only_its_own_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
