/* Code was mapped: notes which file it is, and keeps each process's modules for other topics. */
#include "client/attach/questions/questions.h"
#include "common/cleanup.h"

struct module_set *session_modules(struct session *session, pid_t pid)
{
	struct module_set *set = g_hash_table_lookup(session->spaces, GINT_TO_POINTER(pid));

	/* A forked child has its parent's modules, and no question has named them. */
	if (!set) {
		set = symbolizer_scan(session->symbolizer, pid);
		g_hash_table_insert(session->spaces, GINT_TO_POINTER(pid), set);
	}
	return set;
}

static bool note_mapping(struct session *session, pid_t tid, const json_t *json, GError **error)
{
	struct tracerd_mapping mapping = {
		.id = number_member(json, "id"),
		.start = number_member(json, "start"),
		.end = number_member(json, "end"),
		.offset = number_member(json, "offset"),
		.device = number_member(json, "device"),
		.inode = number_member(json, "inode"),
		.path = text_member(json, "path"),
	};
	/* JSON cannot carry a path that is not UTF-8. */
	g_autofree char *raw_path =
		g_str_is_ascii(mapping.path) ? NULL : mapped_path(tid, mapping.start);

	mapping.path = raw_path ?: mapping.path;

	g_autoptr(json_t) note = symbolizer_describe(session->symbolizer, tid, &mapping);
	g_autofree char *text = note ? json_dumps(note, JSON_COMPACT) : NULL;

	if (!text)
		return true;

	struct module *module =
		symbolizer_module(session->symbolizer, &mapping, text, strlen(text));

	if (module && !g_ptr_array_find(session->new_modules, module, NULL))
		g_ptr_array_add(session->new_modules, module);
	return output_note(session->output, TRACERD_NOTE_MODULE, mapping.id, text, strlen(text),
			   error);
}

static bool has_new_program(const struct session *session, const struct module_set *set)
{
	for (unsigned i = 0; i < session->new_modules->len; i++) {
		struct module *module = session->new_modules->pdata[i];

		if (module_is_program(module) &&
		    module_set_find(set, module_start(module)) != module)
			return true;
	}
	return false;
}

/* The worker must let such a process go in time, and in most modes it sees no calls unless told. */
static bool may_use_ptrace(const struct session *session)
{
	enum trace_mode mode = session->options->request.mode;

	for (unsigned i = 0;
	     mode != MODE_EXACT && mode != MODE_STEP && i < session->new_modules->len; i++) {
		struct module *module = session->new_modules->pdata[i];

		if (module_lists_symbol(module, "ptrace", false) ||
		    (module_is_program(module) && module_lists_symbol(module, "ptrace", true)) ||
		    module_lists_symbol(module, "__lsan_do_leak_check", true))
			return true;
	}
	return false;
}

static bool handle(struct session *session, const json_t *body, json_t *answer, GError **error)
{
	void *key = GINT_TO_POINTER((pid_t)number_member(body, "pid"));
	pid_t tid = (pid_t)number_member(body, "tid");
	const json_t *mapping;
	size_t index;

	g_ptr_array_set_size(session->new_modules, 0);
	json_array_foreach (json_object_get(body, "mappings"), index, mapping)
		if (!note_mapping(session, tid, mapping, error))
			return false;

	struct module_set *set = g_hash_table_lookup(session->spaces, key);

	/* After an attach, fork or exec. It takes the tid, as a leader that has exited has no maps.
	 */
	if (!set || has_new_program(session, set)) {
		set = symbolizer_scan(session->symbolizer, tid);
		g_hash_table_insert(session->spaces, key, set);
	}
	for (unsigned i = 0; i < session->new_modules->len; i++)
		module_set_add(set, session->new_modules->pdata[i]);
	if (may_use_ptrace(session))
		json_object_set_new(answer, "uses_ptrace", json_true());
	return true;
}

const struct topic code_topic = {.name = "code", .handle = handle};
