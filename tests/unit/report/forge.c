/*
 * Writes the trace that JSON on stdin spells out, right or wrong, to stdout. The end-to-end tests
 * drive it through harness/forge.py.
 */
#include "client/common/json.h"
#include "common/cleanup.h"
#include "proto/file.h"
#include "proto/writer.h"

#define NUMBER(object, name) json_count_at(object, name)

static size_t numbers_of(const json_t *array, uint64_t *numbers)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		numbers[i] = json_integer_value(json_array_get(array, i));
	return json_array_size(array);
}

static struct block_operand operand_of(const json_t *json)
{
	return (struct block_operand){
		.offset = NUMBER(json, "offset"),
		.size = NUMBER(json, "size"),
		.kind = NUMBER(json, "kind"),
		.shape = NUMBER(json, "shape"),
		.base = NUMBER(json, "base"),
		.extra = NUMBER(json, "extra"),
		.lanes = NUMBER(json, "lanes"),
		.elements = NUMBER(json, "lanes"),
		.scale = 1,
		.index_size = sizeof(uint64_t),
	};
}

/* Each instruction is a block of its own. Returns its run word. */
static uint64_t define(struct writer *writer, const json_t *json)
{
	struct block block = {.count = 1};
	struct block_instruction *instruction = block.instructions;
	uint64_t bytes[sizeof(instruction->bytes)] = {0};
	size_t i = 0;
	const json_t *operand = NULL;

	*instruction = (struct block_instruction){
		.pc = NUMBER(json, "pc"),
		.target = NUMBER(json, "target"),
		.branch = NUMBER(json, "branch"),
		.flags = NUMBER(json, "flags"),
		.length = numbers_of(json_at(json, "bytes"), bytes),
		.values_end = NUMBER(json, "values"),
	};
	for (i = 0; i < instruction->length; i++)
		instruction->bytes[i] = bytes[i];
	json_array_foreach (json_at(json, "operands"), i, operand)
		block.operands[instruction->operands_end++] = operand_of(operand);
	return run_word(writer_define_block(writer, &block), instruction->values_end);
}

static void append(struct writer *writer, struct stream *stream, const GArray *run_words,
		   const json_t *record)
{
	uint64_t words[1 + BLOCK_MAX_VALUES];
	size_t count = numbers_of(json_at(record, "values"), words + 1);
	const char *data = json_text_at(record, "data");

	if (json_at(record, "run")) {
		words[0] = g_array_index(run_words, uint64_t, NUMBER(record, "run"));
		g_assert_true(stream_append(stream, words, 1 + count));
	} else if (json_at(record, "event")) {
		stream_event(stream, NUMBER(record, "event"), words + 1, count, data, strlen(data));
	} else if (json_at(record, "map")) {
		struct tracerd_mapping mapping = {
			.start = NUMBER(record, "map"), .end = NUMBER(record, "end"), .path = data};

		STREAM_EVENT(stream, TRACERD_MAP, writer_define_mapping(writer, &mapping));
	} else if (json_at(record, "note")) {
		writer_note(writer, NUMBER(record, "note"), NUMBER(record, "id"), words + 1,
			    count * sizeof(*words));
	} else {
		stream_stamp(stream, NUMBER(record, "time"), NUMBER(record, "cpu"));
	}
}

int main(void)
{
	g_autoptr(json_t) script = json_loadf(stdin, 0, NULL);
	g_autoptr(trace_file_t) file = trace_file_new(STDOUT_FILENO, 0);
	g_autoptr(GArray) run_words = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GPtrArray) streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_close);
	struct writer *writer = writer_new(trace_file_write, file);
	size_t i = 0;
	const json_t *item = NULL;

	writer_start(writer, json_at(script, "header"),
		     &(struct writer_clock){1000000000, 0, NUMBER(script, "start_unix_ns")});
	json_array_foreach (json_at(script, "instructions"), i, item)
		g_array_append_vals(run_words, &(uint64_t){define(writer, item)}, 1);
	json_array_foreach (json_at(script, "threads"), i, item)
		g_ptr_array_add(streams, stream_open(writer, NUMBER(item, "pid"),
						     NUMBER(item, "tid"), NUMBER(item, "pid"), 0));
	json_array_foreach (json_at(script, "records"), i, item)
		append(writer, streams->pdata[NUMBER(item, "thread")], run_words, item);
	g_ptr_array_set_size(streams, 0);

	bool written = writer_finish(writer, json_at(script, "footer"), NULL) &&
		       trace_file_finish(file, NULL);

	writer_free(writer);
	return !written;
}
