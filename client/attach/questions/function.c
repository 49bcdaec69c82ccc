/* --function: adds its entry points to the answer when code is mapped. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"

#define STATE "function"

struct search {
	bool is_found;
	pid_t pid; /* that was last searched, or 0 */
};

static bool prepare(struct session *session, G_GNUC_UNUSED GError **error)
{
	g_datalist_set_data_full(&session->topic_data, STATE, g_new0(struct search, 1), g_free);
	return true;
}

static char *describe_absence(struct session *session, pid_t pid)
{
	const char *name = session->options->function;
	g_autofree char *similar =
		module_set_suggest(session_modules(session, pid), SYMBOL_FUNCTION, name);

	return g_strdup_printf("there is no function named '%s' (%s%s)", name,
			       similar ? "similar names: " : "it may be inlined, or stripped",
			       similar ?: "");
}

/* The program's own function hides those of libraries, as in module_set_lookup(). */
static void find_entries(struct session *session, const struct module_set *set, GArray *symbols)
{
	const char *name = session->options->function;

	for (size_t i = 0; i < module_set_count(set); i++)
		if (module_is_program(module_set_at(set, i)))
			module_lookup(module_set_at(set, i), SYMBOL_FUNCTION, name, symbols);
	if (symbols->len > 0)
		return;
	for (unsigned i = 0; i < session->new_modules->len; i++)
		module_lookup(session->new_modules->pdata[i], SYMBOL_FUNCTION, name, symbols);
}

/* Looks at all modules, as those of an attach can come in several questions. */
static void warn_if_absent(struct session *session, pid_t pid)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	module_set_lookup(session_modules(session, pid), SYMBOL_FUNCTION,
			  session->options->function, symbols);
	if (symbols->len > 0)
		return;

	g_autofree char *absence = describe_absence(session, pid);

	say_warning("%s; waiting for a library that has it", absence);
}

static bool handle(struct session *session, const json_t *body, json_t *answer,
		   G_GNUC_UNUSED GError **error)
{
	if (!session->options->function)
		return true;

	struct search *search = g_datalist_get_data(&session->topic_data, STATE);
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	json_t *entries = json_array();
	bool is_first = search->pid == 0;

	search->pid = (pid_t)number_member(body, "pid");
	find_entries(session, session_modules(session, search->pid), symbols);
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (g_ptr_array_find(session->new_modules, symbol->module, NULL))
			json_array_append_new(entries, json_integer((json_int_t)symbol->address));
	}
	json_object_set_new(answer, "functions", entries);
	search->is_found |= symbols->len > 0;

	/* A launched command has not loaded its libraries yet. */
	if (is_first && !search->is_found && !session->options->command)
		warn_if_absent(session, search->pid);
	return true;
}

static bool finish(struct session *session, GError **error)
{
	const struct search *search = g_datalist_get_data(&session->topic_data, STATE);

	if (!search->pid || search->is_found)
		return true;

	g_autofree char *absence = describe_absence(session, search->pid);

	return fail(error, ERROR_FAILED, "nothing was traced: %s", absence);
}

const struct topic function_topic = {"code", prepare, handle, finish};
