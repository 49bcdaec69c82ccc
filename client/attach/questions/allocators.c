/* --allocations: adds the entry points to hook to the answer when code is mapped. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"
#include "client/symbols/hooks/hooks.h"
#include "common/escape.h"

#define POOL_SYNTAX "ALLOC[,size=N[*M]][,out=N],FREE[,pointer=N]"

struct allocator_function {
	const char *name;
	union hook hook;
};

/* --allocator: a pair of the program's own functions that hand out and take back blocks. */
struct pool {
	struct allocator_function allocate, release;
	bool is_found;
};

static bool parse_argument(char *text, uint8_t *argument, GError **error)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, HOOK_ARGUMENTS, &number, NULL))
		return fail(error, ERROR_USAGE, "'%s' is not an argument's number, from 1 to %d",
			    text, HOOK_ARGUMENTS);
	*argument = number;
	return true;
}

static bool parse_setting(struct pool *pool, char *name, char *value, GError **error)
{
	char *factor = strchr(value, '*');

	if (!g_ascii_strcasecmp(g_strstrip(name), "out"))
		return parse_argument(value, &pool->allocate.hook.arguments[HOOK_OUT], error);
	if (!g_ascii_strcasecmp(name, "pointer"))
		return parse_argument(value, &pool->release.hook.arguments[HOOK_RELEASED], error);
	if (g_ascii_strcasecmp(name, "size") != 0)
		return fail(error, ERROR_USAGE, "'%s' is not size, out or pointer", name);
	if (factor)
		*factor++ = '\0';
	return parse_argument(value, &pool->allocate.hook.arguments[HOOK_SIZE], error) &&
	       (!factor ||
		parse_argument(factor, &pool->allocate.hook.arguments[HOOK_COUNT], error));
}

static bool pool_parse(struct pool *pool, const char *text, uint8_t family, GError **error)
{
	unsigned names = 0;

	*pool = (struct pool){.allocate = {.hook = {.arguments[HOOK_SIZE] = 1,
						    .kind = HOOK_ALLOCATOR,
						    .family = family}},
			      .release = {.hook = {.arguments[HOOK_RELEASED] = 1,
						   .kind = HOOK_ALLOCATOR,
						   .family = family}}};
	for (char **word = OWNED(g_strsplit(text, ",", -1), g_strfreev); *word; word++) {
		char *equals = strchr(g_strstrip(*word), '=');

		if (equals) {
			*equals = '\0';
			if (!parse_setting(pool, *word, equals + 1, error))
				return false;
		} else if (**word) {
			(names++ ? &pool->release : &pool->allocate)->name = *word;
		}
	}
	return names == 2 ||
	       fail(error, ERROR_USAGE, "'%s' must name two functions, as " POOL_SYNTAX, text);
}

static bool checks_strings(const struct request *request)
{
	return request_is_exact(request) && !request->watch;
}

bool allocators_prepare(struct questions *questions)
{
	const struct options *options = questions->options;
	GError **error = questions->failure;

	questions->allocators.replacing_new = SCOPE_MAP();
	if (!options->request.allocations)
		return true;

	json_t *names = json_array();

	questions->allocators.pools = SCOPE_NEW(struct pool, options->allocators->len);
	json_object_update_new(options->request.header,
			       json_pack("{sbsbsbso}", "allocations", true, "string_reads",
					 checks_strings(&options->request), "follow",
					 options->request.follow, "pools", names));
	for (const char *const *name = builtin_pools; *name; name++)
		json_array_append_new(names, json_string(*name));
	for (unsigned i = 0; i < options->allocators->len; i++) {
		struct pool *pool = &questions->allocators.pools[i];
		size_t family = TRACERD_FAMILY_FIRST_POOL + json_array_size(names);

		if (family > UINT8_MAX)
			return fail(error, ERROR_USAGE, "--allocator: give at most %u", i);
		if (!pool_parse(pool, options->allocators->pdata[i], family, error)) {
			g_prefix_error(error, "--allocator: ");
			return false;
		}
		json_array_append_new(names, json_text(pool->allocate.name));
	}
	return true;
}

/* Returns whether the module has it. */
static bool find_function(struct module *module, const struct allocator_function *function,
			  GArray *entries)
{
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct symbol));

	module_lookup(module, SYMBOL_FUNCTION, function->name, symbols);
	FOR_EACH (struct symbol, symbol, symbols) {
		/* A compiler's clone may take other arguments. */
		if (strstr(symbol->name, "[clone ") ||
		    (strchr(symbol->name, '.') && !strchr(symbol->name, '(')))
			say_warning("--allocator: calls to %s are not recorded, as the compiler "
				    "may have changed its arguments; declare it noipa",
				    symbol->name);
		else
			g_array_append_val(entries,
					   ((struct hook_site){symbol->address, function->hook}));
	}
	return symbols->len;
}

static void find_pools(const struct questions *questions, struct module *module, GArray *entries)
{
	FOR_EACH_ITEM (struct pool, pool, questions->allocators.pools,
		       questions->options->allocators->len) {
		bool allocates = find_function(module, &pool->allocate, entries);

		pool->is_found |= find_function(module, &pool->release, entries) && allocates;
	}
}

static void find_builtins(GHashTable *replacing_new, void *pid, struct module *module,
			  GArray *entries)
{
	bool is_new_replaced = g_hash_table_contains(replacing_new, pid);

	allocators_find(module, &is_new_replaced, entries);
	if (is_new_replaced)
		g_hash_table_add(replacing_new, pid);
	else
		g_hash_table_remove(replacing_new, pid);
}

GArray *allocators_search(struct questions *questions, pid_t pid)
{
	bool wants_all = questions->options->request.allocations;

	if (!wants_all && !questions->census.wants_frees)
		return NULL;

	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct hook_site));
	GArray *hooks = g_array_new(false, false, sizeof(struct placed_hook));

	questions->allocators.was_asked = wants_all;
	FOR_EACH_POINTER (struct module, module, questions->new_modules) {
		find_builtins(questions->allocators.replacing_new, KEY(pid), module, entries);
		find_pools(questions, module, entries);
		if (wants_all)
			offload_calls_find(module, entries);
		if (wants_all && checks_strings(&questions->options->request))
			string_routines_find(module, entries);
	}
	FOR_EACH (const struct hook_site, site, entries) {
		union hook hook = site->hook;

		questions->allocators.has_malloc |= hook.kind == HOOK_ALLOCATOR &&
						    hook.arguments[HOOK_SIZE] &&
						    hook.family <= TRACERD_FAMILY_ANY;
		if (!wants_all)
			hook = (union hook){.arguments[HOOK_RELEASED] =
						    hook.arguments[HOOK_RELEASED],
					    .kind = HOOK_ALLOCATOR};
		if (wants_all || hook.arguments[HOOK_RELEASED])
			g_array_append_val(hooks, ((struct placed_hook){site->pc, hook.word}));
	}
	return hooks;
}

void allocators_finish(const struct questions *questions)
{
	unsigned count = questions->options->allocators->len;

	if (!questions->allocators.was_asked)
		return;
	FOR_EACH_ITEM (struct pool, pool, questions->allocators.pools, count)
		if (!pool->is_found)
			say_warning(
				"--allocator: no module has both %s and %s; they may be inlined, "
				"or stripped",
				pool->allocate.name, pool->release.name);
	if (!questions->allocators.has_malloc && !count)
		say_warning(
			"no allocator was found, so no heap block was recorded: a static program "
			"needs its symbols, and one with an allocator of its own --allocator");
}
