/* Code was mapped: notes which file it is, and keeps each process's modules for other answers. */
#include "client/attach/questions/questions.h"
#include "common/cleanup.h"

struct module_set *modules_of(struct questions *questions, pid_t pid)
{
	struct module_set *set = g_hash_table_lookup(questions->spaces, GINT_TO_POINTER(pid));

	/* A forked child has its parent's modules, and no question has named them. */
	if (!set) {
		set = symbolizer_scan(questions->symbolizer, pid);
		g_hash_table_insert(questions->spaces, GINT_TO_POINTER(pid), set);
	}
	return set;
}

static bool note_mapping(struct questions *questions, pid_t tid, struct tracerd_mapping mapping)
{
	/* JSON cannot carry a path that is not UTF-8. */
	g_autofree char *raw_path =
		g_str_is_ascii(mapping.path) ? NULL : mapped_path(tid, mapping.start);

	mapping.path = raw_path ?: mapping.path;

	g_autoptr(json_t) note = symbolizer_describe(questions->symbolizer, tid, &mapping);
	g_autofree char *text = note ? json_dumps(note, JSON_COMPACT) : NULL;

	if (!text)
		return true;

	struct module *module =
		symbolizer_module(questions->symbolizer, &mapping, text, strlen(text));

	if (module && !g_ptr_array_find(questions->new_modules, module, NULL))
		g_ptr_array_add(questions->new_modules, module);
	return output_note(questions->output, TRACERD_NOTE_MODULE, mapping.id, text, strlen(text),
			   questions->failure);
}

static bool has_new_program(const struct questions *questions, const struct module_set *set)
{
	FOR_EACH_POINTER (struct module, module, questions->new_modules)
		if (module_is_program(module) &&
		    module_set_find(set, module_start(module)) != module)
			return true;
	return false;
}

/* The worker must let such a process go in time, and in most modes it sees no calls unless told. */
static bool may_use_ptrace(const struct questions *questions)
{
	if (request_is_exact(&questions->options->request))
		return false;
	FOR_EACH_POINTER (struct module, module, questions->new_modules)
		if (module_lists_symbol(module, "ptrace", false) ||
		    (module_is_program(module) && module_lists_symbol(module, "ptrace", true)) ||
		    module_lists_symbol(module, "__lsan_do_leak_check", true))
			return true;
	return false;
}

json_t *answer_code(struct questions *questions, const void *body)
{
	const struct code_question *question = body;
	void *key = GINT_TO_POINTER(question->pid);

	g_ptr_array_set_size(questions->new_modules, 0);
	FOR_EACH (struct tracerd_mapping, mapping, question->mappings)
		if (!note_mapping(questions, question->tid, *mapping))
			return NULL;

	struct module_set *set = g_hash_table_lookup(questions->spaces, key);

	if (!set)
		jit_maps_expect(questions, question->pid);
	/* After an attach, fork or exec. It takes the tid, as a leader that has exited has no maps.
	 */
	if (!set || has_new_program(questions, set)) {
		set = symbolizer_scan(questions->symbolizer, question->tid);
		g_hash_table_insert(questions->spaces, key, set);
	}
	FOR_EACH_POINTER (struct module, module, questions->new_modules)
		module_set_add(set, module);

	g_autoptr(GArray) functions = function_search(questions, question->pid);
	g_autoptr(GArray) allocators = allocators_search(questions, question->pid);

	return PACK(code_answer, may_use_ptrace(questions), functions, allocators);
}

json_t *answer_bytes(struct questions *questions, const void *body)
{
	const struct bytes_question *question = body;
	struct module *module =
		module_set_find(modules_of(questions, question->pid), question->address);

	if (!module)
		return NULL;

	g_autofree char *path = g_utf8_make_valid(module_path(module), -1);
	size_t size = 0;
	const uint8_t *bytes = module_bytes(module, question->address, &size);

	/* The worker's path can end in " (deleted)". */
	return g_str_has_prefix(question->path, path)
		       ? PACK(bytes_answer, {bytes, MIN(size, question->size)})
		       : NULL;
}
