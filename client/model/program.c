#include "client/model/program.h"

struct program *program_new(const struct tracerd_reader *reader, symbolizer_warning *warn,
			    void *context)
{
	struct program *program = SCOPE_NEW(struct program, 1);
	json_t *header = json_loads(tracerd_reader_header(reader) ?: "", JSON_ALLOW_NUL, NULL);

	program->reader = reader;
	program->symbolizer = OWNED(symbolizer_new(warn, context), symbolizer_free);
	program->header = OWNED(header, json_decref);
	program->strings = OWNED(g_string_chunk_new(1 << 16), g_string_chunk_free);
	return program;
}

const char *program_string(struct program *program, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);
	g_autofree char *escaped = g_utf8_validate(text, -1, NULL) ? NULL : escape_text(text);

	return g_string_chunk_insert_const(program->strings, escaped ?: text);
}

void program_note_thread(struct program *program, uint32_t number, uint32_t pid, uint32_t tid)
{
	program_thread(program, number)->pid = pid;
	program_thread(program, number)->tid = tid;
	program->thread_count = MAX(program->thread_count, number + 1);
}

json_t *thread_to_json(struct program *program, uint32_t number)
{
	const struct program_thread *thread = program_thread(program, number);

	return json_pack("{s:I s:I s:I}", "thread", (json_int_t)number, "pid",
			 (json_int_t)thread->pid, "tid", (json_int_t)thread->tid);
}

struct space *program_space(struct program *program, uint32_t index)
{
	struct space **slot = DENSE_AT(&program->spaces, struct space *, index);

	if (G_LIKELY(*slot))
		return *slot;

	struct space *space = *slot = SCOPE_NEW(struct space, 1);

	space->index = index;
	space->code = SCOPE_POINTERS();
	space->heap = heap_new(index, program->sites);
	space->heap->is_complete = index == 0 &&
				   json_is_true(json_at(program->header, "launched")) &&
				   !json_at(program->header, "cut");
	if (program->objects) {
		space->mapped = address_tree_new(g_free);
		space->stacks = address_tree_new(NULL);
		space->extents = address_tree_new(NULL);
		space->modules = OWNED(module_set_new(), module_set_free);
		space->without_note = SCOPE_POINTERS();
		if (index == 0)
			earlier_load(&space->earlier, program->reader, 0);
	}
	return space;
}

const struct tracerd_mapping *program_code_at(struct program *program, uint32_t space, uint64_t pc)
{
	const GPtrArray *code = program_space(program, space)->code;

	for (guint i = code->len; i--;) {
		const struct tracerd_mapping *mapping = code->pdata[i];

		if (pc >= mapping->start && pc < mapping->end)
			return mapping;
	}
	return NULL;
}

struct module *program_module(struct program *program, const struct tracerd_mapping *mapping)
{
	size_t size = 0;
	const void *note = mapping ? tracerd_reader_note(program->reader, TRACERD_NOTE_MODULE,
							 mapping->id, &size)
				   : NULL;

	return symbolizer_module(program->symbolizer, mapping, note, size);
}

struct module *program_module_at(struct program *program, uint32_t space, uint64_t pc)
{
	return program_module(program, program_code_at(program, space, pc));
}

struct call_stack program_stack(const struct program *program, uint64_t id)
{
	size_t size = 0;
	const uint64_t *pcs = tracerd_reader_note(program->reader, TRACERD_NOTE_STACK, id, &size);

	return (struct call_stack){pcs, pcs ? size / sizeof(*pcs) : 0};
}

struct call_stack program_snapshot_stack(const struct program *program, uint64_t snapshot)
{
	size_t size = 0;
	const uint64_t *id =
		tracerd_reader_note(program->reader, TRACERD_NOTE_SNAPSHOT_STACK, snapshot, &size);

	return id && size >= sizeof(*id) ? program_stack(program, *id) : (struct call_stack){0};
}
