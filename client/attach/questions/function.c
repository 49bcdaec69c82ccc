/* --function: adds its entry points to the answer when code is mapped. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"

static char *describe_absence(struct questions *questions, pid_t pid)
{
	const char *name = questions->options->function;
	g_autofree char *similar =
		module_set_suggest(modules_of(questions, pid), SYMBOL_FUNCTION, name);

	return g_strdup_printf("there is no function named '%s' (%s%s)", name,
			       similar ? "similar names: " : "it may be inlined, or stripped",
			       similar ?: "");
}

/* The program's own function hides those of libraries, as in module_set_lookup(). */
static void find_entries(struct questions *questions, const struct module_set *set, GArray *symbols)
{
	const char *name = questions->options->function;

	for (size_t i = 0; i < module_set_count(set); i++)
		if (module_is_program(module_set_at(set, i)))
			module_lookup(module_set_at(set, i), SYMBOL_FUNCTION, name, symbols);
	if (symbols->len > 0)
		return;
	for (unsigned i = 0; i < questions->new_modules->len; i++)
		module_lookup(questions->new_modules->pdata[i], SYMBOL_FUNCTION, name, symbols);
}

/* Looks at all modules, as those of an attach can come in several questions. */
static void warn_if_absent(struct questions *questions, pid_t pid)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	module_set_lookup(modules_of(questions, pid), SYMBOL_FUNCTION, questions->options->function,
			  symbols);
	if (symbols->len > 0)
		return;

	g_autofree char *absence = describe_absence(questions, pid);

	say_warning("%s; waiting for a library that has it", absence);
}

GArray *function_search(struct questions *questions, pid_t pid)
{
	if (!questions->options->function)
		return NULL;

	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	find_entries(questions, modules_of(questions, pid), symbols);
	FOR_EACH (struct symbol, symbol, symbols)
		if (g_ptr_array_find(questions->new_modules, symbol->module, NULL))
			g_array_append_val(entries, symbol->address);
	questions->function.is_found |= symbols->len > 0;

	/* A launched command has not loaded its libraries yet. */
	if (!questions->function.pid && !symbols->len && !questions->options->command)
		warn_if_absent(questions, pid);
	questions->function.pid = pid;
	return entries;
}

bool function_finish(struct questions *questions)
{
	if (!questions->function.pid || questions->function.is_found)
		return true;

	g_autofree char *absence = describe_absence(questions, questions->function.pid);

	return fail(questions->failure, ERROR_FAILED, "nothing was traced: %s", absence);
}
