/* Unwinds the stacks that the worker sends: of threads that it holds, and of samples and hits. */
#include "client/attach/questions/questions.h"

struct source {
	const struct questions *questions;
	uint64_t code; /* a pc that is known to be mapped, or 0 */
};

json_t *take_stack_piece(struct questions *questions, const void *body)
{
	const struct stack_piece *piece = body;

	if (!questions->stacks.pieces->len)
		questions->stacks.pieces_address = piece->address;
	g_byte_array_append(questions->stacks.pieces, piece->bytes.data, piece->bytes.size);
	return NULL;
}

static bool read_copy(void *context, uint64_t address, void *out, size_t size)
{
	const struct source *source = context;
	const GByteArray *bytes = source->questions->stacks.pieces;
	uint64_t offset = address - source->questions->stacks.pieces_address;

	/* The unwinder only asks whether it can be read. */
	if (address == source->code && size == 1)
		return true;
	if (offset > bytes->len || size > bytes->len - offset)
		return false;
	memcpy(out, bytes->data + offset, size);
	return true;
}

void backtrace_take(struct questions *questions, const struct thread_question *question,
		    bool is_pc_mapped, struct backtrace *backtrace)
{
	struct source source = {.questions = questions};
	struct unwind_input input = {.registers = question->registers.data,
				     .read = read_copy,
				     .context = &source,
				     .stack_pointers = backtrace->stack_pointers};

	backtrace->modules = modules_of(questions, question->pid);
	backtrace->count = 0;
	if (question->registers.size == sizeof(*input.registers)) {
		source.code = is_pc_mapped ? input.registers->rip : 0;
		backtrace->count = module_set_unwind(backtrace->modules, &input, backtrace->pcs,
						     BACKTRACE_FRAMES);
	}
	g_byte_array_set_size(questions->stacks.pieces, 0);
}

/* The calls that a thread is in when tracing begins. */
json_t *answer_frames(struct questions *questions, const void *question)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct unwound_call));
	struct backtrace backtrace;

	backtrace_take(questions, question, true, &backtrace);
	for (size_t i = 1; i < backtrace.count; i++) {
		uint64_t pc = backtrace.pcs[i - 1] - (i > 1);
		struct unwound_call call = {backtrace.pcs[i],
					    backtrace.stack_pointers[i] - sizeof(pc), 0};
		struct symbol function;

		if (module_function_at(module_set_find(backtrace.modules, pc), pc, &function))
			call.entry = function.address;
		g_array_append_val(frames, call);
	}
	return PACK(frames_answer, frames);
}

/* Notes each distinct stack once. Its id is that of the first snapshot that had it. */
json_t *take_stack_snapshot(struct questions *questions, const void *body)
{
	const struct stack_snapshot *snapshot = body;
	struct unwind_input input = {.registers = snapshot->registers.data,
				     .stack = snapshot->stack.data,
				     .stack_size = snapshot->stack.size};
	uint64_t pcs[BACKTRACE_FRAMES];

	if (snapshot->registers.size != sizeof(*input.registers))
		return NULL;

	size_t size = sizeof(*pcs) * module_set_unwind(modules_of(questions, snapshot->pid), &input,
						       pcs, BACKTRACE_FRAMES);
	g_autoptr(GBytes) key = g_bytes_new(pcs, size);
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(questions->stacks.ids, key));

	if (!id) {
		id = snapshot->snapshot;
		g_hash_table_insert(questions->stacks.ids, g_steal_pointer(&key),
				    GSIZE_TO_POINTER(id));
		if (!output_note(questions->output, TRACERD_NOTE_STACK, id, pcs, size,
				 questions->failure))
			return NULL;
	}
	output_note(questions->output, TRACERD_NOTE_SNAPSHOT_STACK, snapshot->snapshot, &id,
		    sizeof(id), questions->failure);
	return NULL;
}
