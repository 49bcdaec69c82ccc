/* Keeps the pieces of a held thread's stack, and unwinds it for the question that follows them. */
#include "client/attach/questions/backtrace.h"

#define STATE "stack pieces"

struct pieces {
	uint64_t address;
	GByteArray *bytes;
};

static void pieces_free(void *pieces)
{
	g_byte_array_unref(((struct pieces *)pieces)->bytes);
	g_free(pieces);
}

static bool prepare(struct session *session, G_GNUC_UNUSED GError **error)
{
	struct pieces *pieces = g_new(struct pieces, 1);

	*pieces = (struct pieces){.bytes = g_byte_array_new()};
	g_datalist_set_data_full(&session->topic_data, STATE, pieces, pieces_free);
	return true;
}

static bool take_piece(struct session *session, const json_t *body, G_GNUC_UNUSED json_t *answer,
		       G_GNUC_UNUSED GError **error)
{
	struct pieces *pieces = g_datalist_get_data(&session->topic_data, STATE);
	size_t size;
	g_autofree uint8_t *bytes = g_base64_decode(text_member(body, "bytes"), &size);

	if (!pieces->bytes->len)
		pieces->address = number_member(body, "address");
	g_byte_array_append(pieces->bytes, bytes, size);
	return true;
}

struct source {
	const struct pieces *pieces;
	uint64_t code; /* a pc that is known to be mapped, or 0 */
};

static bool read_copy(void *context, uint64_t address, void *out, size_t size)
{
	const struct source *source = context;
	const GByteArray *bytes = source->pieces->bytes;
	uint64_t offset = address - source->pieces->address;

	/* The unwinder only asks whether it can be read. */
	if (address == source->code && size == 1)
		return true;
	if (offset > bytes->len || size > bytes->len - offset)
		return false;
	memcpy(out, bytes->data + offset, size);
	return true;
}

void backtrace_take(struct session *session, const json_t *body, struct backtrace *backtrace)
{
	struct pieces *pieces = g_datalist_get_data(&session->topic_data, STATE);
	size_t size;
	g_autofree struct user_regs_struct *registers =
		(void *)g_base64_decode(text_member(body, "registers"), &size);
	struct source source = {.pieces = pieces};
	struct unwind_input input = {.registers = registers,
				     .read = read_copy,
				     .context = &source,
				     .stack_pointers = backtrace->stack_pointers};

	backtrace->modules = session_modules(session, (pid_t)number_member(body, "pid"));
	backtrace->count = 0;
	if (size == sizeof(*registers)) {
		if (strcmp(text_member(body, "access"), "execute") != 0)
			source.code = registers->rip;
		backtrace->count = module_set_unwind(backtrace->modules, &input, backtrace->pcs,
						     BACKTRACE_FRAMES);
	}
	g_byte_array_set_size(pieces->bytes, 0);
}

/* The calls that a thread is in when tracing begins. */
static bool answer_frames(struct session *session, const json_t *body, json_t *answer,
			  G_GNUC_UNUSED GError **error)
{
	struct backtrace backtrace;
	json_t *frames = json_array();

	backtrace_take(session, body, &backtrace);
	for (size_t i = 1; i < backtrace.count; i++) {
		uint64_t pc = backtrace.pcs[i - 1] - (i > 1);
		struct symbol function = {0};

		if (!module_function_at(module_set_find(backtrace.modules, pc), pc, &function))
			function.address = 0;
		json_array_append_new(
			frames, json_pack("[III]", (json_int_t)backtrace.pcs[i],
					  (json_int_t)(backtrace.stack_pointers[i] - sizeof(pc)),
					  (json_int_t)function.address));
	}
	json_object_set_new(answer, "frames", frames);
	return true;
}

const struct topic stack_piece_topic = {"stack-piece", prepare, take_piece, NULL};
const struct topic frames_topic = {.name = "frames", .handle = answer_frames};
