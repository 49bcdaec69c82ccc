/* trace-report names: the names of code and data by number, for programs that read the trace. */
#include "client/report/framework/analysis.h"

static gboolean numbers;

static const GOptionEntry options[] = {
	{"numbers", 0, 0, G_OPTION_ARG_NONE, &numbers,
	 "Write the number of each access's object instead, in 4 bytes", NULL},
	{0},
};

struct names {
	struct trace *trace;
	struct dense instructions; /* pointers, by index */
	GArray *numbers;
	uint32_t instruction_count, object_count;
};

static bool configure(struct analysis *self, GError **error)
{
	if (numbers)
		self->want = TRACERD_WANT_ACCESSES;
	return !numbers || !isatty(STDOUT_FILENO) ||
	       fail(error, ERROR_USAGE, "--numbers is binary; send it into a file or a pipe");
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct names *names = SCOPE_NEW(struct names, 1);

	names->trace = trace;
	names->numbers = SCOPE_ARRAY(uint32_t);
	return names;
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct names *names = state;
	uint32_t *first = (uint32_t *)g_array_set_size(names->numbers, batch->count)->data,
		 *out = first;

	FOR_EACH_RECORD (record, batch) {
		if (record->kind == TRACERD_INSTR) {
			*DENSE_AT(&names->instructions, const void *, record->instruction->index) =
				record->instruction;
			names->instruction_count =
				MAX(names->instruction_count, record->instruction->index + 1);
		} else if (record_is_access(record)) {
			*out = field_of(names->trace->objects, batch, record)->index;
			names->object_count = MAX(names->object_count, *out + 1);
			out++;
		}
	}
	return !numbers ||
	       fwrite(first, sizeof(*first), out - first, stdout) == (size_t)(out - first) ||
	       fail_errno(error, "cannot write the numbers");
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct names *names = state;
	struct objects *objects = names->trace->objects;
	json_t *code = json_array(), *data = json_array();

	FOR_EACH_ITEM (const struct tracerd_instruction *, instruction, names->instructions.items,
		       names->instruction_count)
		json_array_append_new(
			code, *instruction
				      ? place_to_json(place_of(names->trace->program, *instruction))
				      : json_object());
	for (uint32_t i = 0; !numbers && i < names->object_count; i++) {
		const struct object *object = objects_get(objects, i);
		json_t *row = object_to_json(objects, object->whole);

		if (object != object->whole)
			json_object_set_new(row, "field", json_text(object_name(objects, object)));
		json_array_append_new(data, row);
	}
	return json_pack("{s:o s:o}", "instructions", code, "objects", data);
}

static bool present(const json_t *report, G_GNUC_UNUSED GError **error)
{
	if (!numbers)
		print_json(stdout, report, JSON_COMPACT);
	return true;
}

struct analysis names_analysis = {
	.name = "names",
	.summary = "The names of all instructions and objects, as JSON, for scripts",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_STREAMS | ANALYSIS_ONE_FILE,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = consume,
	.finish = finish,
	.present = present,
};
