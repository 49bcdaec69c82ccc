/* Unwinds the worker's snapshots of stacks, and notes each distinct stack once. */
#include "client/attach/questions/questions.h"

#define STATE "stacks"
#define MAX_FRAMES 256

/* Returns the bytes, which the caller frees. */
static void *decode_member(const json_t *body, const char *name, size_t *size)
{
	return g_base64_decode(text_member(body, name), size);
}

static bool prepare(struct session *session, G_GNUC_UNUSED GError **error)
{
	g_datalist_set_data_full(&session->topic_data, STATE,
				 g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						       (GDestroyNotify)g_bytes_unref, NULL),
				 (GDestroyNotify)g_hash_table_unref);
	return true;
}

/* A stack's id is that of the first snapshot that had it. */
static bool note_stack(struct session *session, uint64_t snapshot, const uint64_t *pcs,
		       size_t count, GError **error)
{
	GHashTable *ids = g_datalist_get_data(&session->topic_data, STATE);
	g_autoptr(GBytes) key = g_bytes_new(pcs, count * sizeof(*pcs));
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, key));

	if (!id) {
		id = snapshot;
		g_hash_table_insert(ids, g_steal_pointer(&key), GSIZE_TO_POINTER(id));
		if (!output_note(session->output, TRACERD_NOTE_STACK, id, pcs, count * sizeof(*pcs),
				 error))
			return false;
	}
	return output_note(session->output, TRACERD_NOTE_SNAPSHOT_STACK, snapshot, &id, sizeof(id),
			   error);
}

static bool handle(struct session *session, const json_t *body, G_GNUC_UNUSED json_t *answer,
		   GError **error)
{
	size_t registers_size, stack_size;
	g_autofree struct user_regs_struct *registers =
		decode_member(body, "registers", &registers_size);
	g_autofree void *stack = decode_member(body, "stack", &stack_size);
	struct unwind_input input = {
		.registers = registers, .stack = stack, .stack_size = stack_size};
	uint64_t pcs[MAX_FRAMES];

	if (registers_size != sizeof(*registers))
		return true;

	struct module_set *set = session_modules(session, (pid_t)number_member(body, "pid"));

	return note_stack(session, number_member(body, "snapshot"), pcs,
			  module_set_unwind(set, &input, pcs, MAX_FRAMES), error);
}

const struct topic stack_topic = {.name = "stack", .prepare = prepare, .handle = handle};
