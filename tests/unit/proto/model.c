#include "tests/unit/proto/model.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static unsigned below(GRand *random, unsigned end)
{
	return g_rand_int(random) % end;
}

/* Of any width, so that every length of number is met. */
static uint64_t any_number(GRand *random)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32;

	bits |= g_rand_int(random);
	return (int64_t)bits >> below(random, 64);
}

static struct block_operand random_operand(GRand *random, unsigned values)
{
	struct block_operand operand = {.base = BLOCK_NO_VALUE};

	operand.offset = any_number(random);
	operand.size = 2 << below(random, 3);
	operand.kind = TRACERD_READ + below(random, 4);
	if (values && below(random, 8))
		operand.base = below(random, values);
	if (values >= 3 && !below(random, 8)) {
		operand.shape = SHAPE_RANGE + below(random, SHAPE_BIT);
		operand.extra = below(random, values - 2);
		operand.lanes = operand.elements = operand.scale = operand.index_size = 4;
	}
	return operand;
}

static bool has_any_length(const struct block_operand *operand)
{
	return operand->shape == SHAPE_RANGE || operand->shape == SHAPE_STRING;
}

static void random_block(GRand *random, struct block *block, uint32_t mapping)
{
	bool is_long = !below(random, 20);
	uint64_t pc = any_number(random);
	unsigned operands = 0, values = 0;

	block->mapping = below(random, 2) ? mapping : 0;
	block->count = is_long ? BLOCK_MAX_INSTRUCTIONS : 1 + below(random, 12);
	for (unsigned i = 0; i < block->count; i++) {
		struct block_instruction *instruction = &block->instructions[i];

		values += below(random, 3);
		values = MIN(values, BLOCK_MAX_VALUES);
		for (unsigned count = below(random, 3); count; count--) {
			struct block_operand *operand = &block->operands[operands++];

			*operand = random_operand(random, values);
			/* With a value of its own, its length can be kept to a possible one. */
			if (has_any_length(operand) && values < BLOCK_MAX_VALUES)
				operand->extra = values++;
			else if (has_any_length(operand))
				operand->shape = SHAPE_PACKED;
		}
		instruction->pc = pc;
		instruction->length = 1 + below(random, 15);
		instruction->flags = below(random, 200) ? 0 : TRACERD_INSTRUCTION_OPAQUE;
		instruction->operands_end = operands;
		instruction->values_end = values;
		memset(instruction->bytes, i, instruction->length);
		pc += below(random, 10) ? instruction->length : any_number(random);
	}
}

struct model *model_new(uint32_t seed, uint64_t limit)
{
	struct model *model = g_new0(struct model, 1);
	const struct tracerd_mapping mapping = {
		.start = 0x1000, .end = 0x3000, .path = "/bin/model"};

	model->fd = memfd_create("trace", MFD_CLOEXEC);
	model->file = trace_file_new(model->fd, limit);
	model->writer = writer_new(trace_file_write, model->file);
	model->random = g_rand_new_with_seed(seed);
	model->threads = g_ptr_array_new();
	writer_limit_size(model->writer, limit);
	writer_start(model->writer, NULL, &(struct writer_clock){.ticks_per_second = 1000000000});
	model->mapping = writer_define_mapping(model->writer, &mapping);
	for (unsigned i = 0; i < MODEL_BLOCKS; i++) {
		random_block(model->random, &model->blocks[i], model->mapping);
		model->paths[i] = writer_define_block(model->writer, &model->blocks[i]);
	}
	return model;
}

void model_finish(struct model *model)
{
	for (size_t i = 0; i < model->threads->len; i++)
		model_end_thread(model->threads->pdata[i]);
	assert_true(writer_finish(model->writer, NULL, NULL));
	assert_true(trace_file_finish(model->file, NULL));
	assert_int_equal(lseek(model->fd, 0, SEEK_SET), 0);
}

void model_free(struct model *model)
{
	for (size_t i = 0; i < model->threads->len; i++) {
		struct model_thread *thread = model->threads->pdata[i];

		g_rand_free(thread->random);
		g_array_unref(thread->rows);
		g_free(thread);
	}
	g_ptr_array_unref(model->threads);
	g_rand_free(model->random);
	writer_free(model->writer);
	trace_file_free(model->file);
	close(model->fd);
	g_free(model);
}

struct model_thread *model_start_thread(struct model *model, uint64_t time)
{
	struct model_thread *thread = g_new0(struct model_thread, 1);

	thread->model = model;
	thread->stream =
		stream_open(model->writer, MODEL_PID, MODEL_PID + model->threads->len, 7, time);
	thread->random = g_rand_new_with_seed(g_rand_int(model->random));
	thread->rows = g_array_new(false, false, sizeof(struct row));
	thread->time = time;
	thread->cpu = UINT32_MAX;
	g_ptr_array_add(model->threads, thread);
	model_event(thread, TRACERD_THREAD_START, 0, 0);
	return thread;
}

void model_end_thread(struct model_thread *thread)
{
	if (!thread->stream)
		return;
	model_event(thread, TRACERD_THREAD_END, TRACERD_END_EXITED, 0);
	stream_close(g_steal_pointer(&thread->stream));
}

static void expect(struct model_thread *thread, struct row row)
{
	row.time = thread->time;
	row.cpu = thread->cpu;
	row.window = thread->window;
	g_array_append_val(thread->rows, row);
}

void model_event(struct model_thread *thread, enum tracerd_kind kind, uint64_t first,
		 uint64_t second)
{
	if (kind == TRACERD_WINDOW_START)
		thread->window = first;
	STREAM_EVENT(thread->stream, kind, first, second);
	expect(thread, (struct row){.kind = kind, .pc = first, .address = second});
}

void model_stamp(struct model_thread *thread, uint64_t time, uint32_t cpu)
{
	thread->time = MAX(thread->time, time);
	thread->cpu = cpu;
	stream_stamp(thread->stream, time, cpu);
}

static struct row row_of_access(const struct tracerd_record *record, uint64_t pc)
{
	return (struct row){
		.kind = record->kind,
		.flags = record->flags,
		.lane = record->lane,
		.element_size = record->element_size,
		.pc = pc,
		.address = record->address,
		.size = record->size,
	};
}

void model_expect_run(struct model_thread *thread, unsigned block, unsigned skip, unsigned last,
		      const uint64_t *values)
{
	const struct block_instruction *instructions = thread->model->blocks[block].instructions;
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];

	for (unsigned i = skip; i <= last; i++) {
		uint64_t pc = instructions[i].pc;

		expect(thread,
		       (struct row){.pc = pc, .address = pc, .size = instructions[i].length});
		for (unsigned at = i ? instructions[i - 1].operands_end : 0;
		     at < instructions[i].operands_end; at++) {
			const struct block_operand *operand =
				&thread->model->blocks[block].operands[at];
			size_t count = block_operand_expand(operand, values, accesses);

			for (size_t k = 0; k < count; k++) {
				struct row row = row_of_access(&accesses[k], pc);

				row.varies = operand->shape != SHAPE_FIXED &&
					     operand->shape != SHAPE_BIT;
				expect(thread, row);
			}
		}
	}
}

static void limit_lengths(const struct block *block, uint64_t *values)
{
	for (unsigned i = 0; i < block->instructions[block->count - 1].operands_end; i++) {
		const struct block_operand *operand = &block->operands[i];
		uint64_t start = operand->base == BLOCK_NO_VALUE ? 0 : values[operand->base];
		uint64_t *extra = &values[operand->extra];

		if (operand->shape == SHAPE_RANGE)
			*extra = (uint16_t)*extra;
		else if (operand->shape == SHAPE_STRING)
			*extra = start + (int16_t)(*extra - start);
	}
}

static void add_run(struct model_thread *thread, GArray *words, bool is_regular)
{
	GRand *random = thread->random;

	thread->block = is_regular ? (thread->block + 1) % 5 : below(random, MODEL_BLOCKS);

	const struct block *block = &thread->model->blocks[thread->block];
	unsigned last = is_regular ? block->count - 1 : below(random, block->count);
	unsigned count = block->instructions[last].values_end;
	uint64_t word = run_word(thread->model->paths[thread->block] + last, count);
	uint64_t *values = thread->values[thread->block];
	uint64_t jump = any_number(random);

	/* Values keep their stride, or jump alone or together. */
	for (unsigned i = 0; i < count; i++) {
		const uint64_t deltas[] = {
			8 * i, 8 * i, 8 * i, 0, jump, 2 * jump, any_number(random)};

		values[i] += deltas[is_regular ? 0 : below(random, G_N_ELEMENTS(deltas))];
	}
	limit_lengths(block, values);
	g_array_append_val(words, word);
	g_array_append_vals(words, values, count);
	model_expect_run(thread, thread->block, 0, last, values);
}

void model_run(struct model_thread *thread, size_t runs, unsigned stamp_every)
{
	g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
	bool is_regular = false;

	for (size_t i = 0; i < runs; i++) {
		if (!below(thread->random, 300))
			is_regular = !is_regular;
		while (stamp_every && !below(thread->random, stamp_every + 1)) {
			thread->time += below(thread->random, 1000);
			thread->cpu = below(thread->random, 2);

			const uint64_t node = 3 << STAMP_CPU_BITS;
			const uint64_t stamp[] = {RUN_STAMP, thread->time, node | thread->cpu};

			g_array_append_vals(words, stamp, G_N_ELEMENTS(stamp));
		}
		add_run(thread, words, is_regular);
	}
	assert_true(stream_append(thread->stream, (const uint64_t *)words->data, words->len));
}

struct row row_of(const struct tracerd_batch *batch, const struct tracerd_record *record)
{
	struct row row = {.kind = record->kind, .flags = record->flags};

	if (record->kind == TRACERD_BLOCK) {
		row = row_of_access(record, record->address);
	} else if (record->kind < TRACERD_BLOCK) {
		row = row_of_access(record, record->instruction->pc);
	} else {
		row.pc = record->event->fields[0];
		row.address = record->event->fields[1];
	}
	row.time = batch->time;
	row.cpu = batch->cpu;
	row.window = batch->window;
	return row;
}

struct reading read_rows(int fd, const struct tracerd_options *options)
{
	struct reading reading = {
		.threads = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
		.is_in_time_order = true,
	};
	const struct tracerd_batch *batch;
	struct tracerd_reader *reader;
	uint64_t time = 0;

	tracerd_reader_open(fd, options, &reader);
	while ((reading.status = tracerd_reader_next(reader, &batch)) == TRACERD_OK) {
		assert_int_equal(batch->tid, MODEL_PID + batch->thread);
		assert_int_equal(batch->space, 0);
		assert_int_not_equal(batch->count, 0);
		while (reading.threads->len <= batch->thread)
			g_ptr_array_add(reading.threads,
					g_array_new(false, false, sizeof(struct row)));
		for (size_t i = 0; i < batch->count; i++) {
			struct row row = row_of(batch, &batch->records[i]);

			g_array_append_val(reading.threads->pdata[batch->thread], row);
		}
		reading.is_in_time_order &= batch->time >= time;
		time = batch->time;
	}
	g_strlcpy(reading.error, tracerd_reader_error(reader), sizeof(reading.error));
	if (tracerd_reader_footer(reader))
		reading.footer = json_loads(tracerd_reader_footer(reader), 0, NULL);
	tracerd_reader_close(reader);
	return reading;
}

void reading_clear(struct reading *reading)
{
	json_decref(reading->footer);
	g_ptr_array_unref(reading->threads);
}

const GArray *reading_rows(const struct reading *reading, size_t thread)
{
	static const GArray none;

	return thread < reading->threads->len ? reading->threads->pdata[thread] : &none;
}

void assert_same_rows(const GArray *expected, const GArray *found, size_t count)
{
	assert_in_range(count, 0, MIN(expected->len, found->len));
	for (size_t i = 0; i < count; i++) {
		const struct row *a = &g_array_index(expected, struct row, i);
		const struct row *b = &g_array_index(found, struct row, i);

		if (memcmp(a, b, offsetof(struct row, varies)) != 0)
			fail_msg("row %zu: kind %d at %#lx and time %lu was read as %d at %#lx and "
				 "%lu",
				 i, a->kind, a->address, a->time, b->kind, b->address, b->time);
	}
}

void assert_model_read(const struct model *model, const struct reading *reading)
{
	assert_string_equal(reading->error, "no error");
	assert_int_equal(reading->status, TRACERD_END);
	assert_int_equal(reading->threads->len, model->threads->len);
	for (size_t i = 0; i < model->threads->len; i++) {
		const struct model_thread *thread = model->threads->pdata[i];

		assert_int_equal(reading_rows(reading, i)->len, thread->rows->len);
		assert_same_rows(thread->rows, reading_rows(reading, i), thread->rows->len);
	}
}

GByteArray *bytes_of_fd(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), size);

	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	assert_int_equal(pread(fd, bytes->data, size, 0), size);
	return bytes;
}

int fd_of_bytes(const void *bytes, size_t size)
{
	int fd = memfd_create("trace", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, bytes, size, 0), size);
	return fd;
}

struct feeding {
	GByteArray *bytes;
	int fd;
};

static void *feed(void *data)
{
	g_autofree struct feeding *feeding = data;
	g_autoptr(GByteArray) bytes = feeding->bytes;
	/* It fails if the reader stops early. */
	G_GNUC_UNUSED ssize_t written = write(feeding->fd, bytes->data, bytes->len);

	close(feeding->fd);
	return NULL;
}

int pipe_of_fd(int fd)
{
	struct feeding *feeding = g_new(struct feeding, 1);
	int ends[2];

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(pipe(ends), 0);
	*feeding = (struct feeding){.bytes = bytes_of_fd(fd), .fd = ends[1]};
	g_thread_unref(g_thread_new("feed", feed, feeding));
	return ends[0];
}
