/* --allocations: adds the allocators' entry points to the answer when code is mapped. */
#include "client/attach/cli/message.h"
#include "client/attach/cli/pools.h"
#include "client/attach/questions/questions.h"
#include "common/escape.h"

bool allocators_prepare(struct questions *questions)
{
	const struct options *options = questions->options;
	GError **error = questions->failure;

	if (!options->request.allocations)
		return true;

	GArray *pools = g_array_new(false, true, sizeof(struct pool));
	json_t *names = json_array();

	g_array_set_clear_func(pools, (GDestroyNotify)pool_clear);
	questions->allocators.pools = g_array_set_size(pools, options->allocators->len);
	questions->allocators.replacing_new = g_hash_table_new(NULL, NULL);
	json_object_update_new(options->request.header,
			       json_pack("{sbsbso}", "allocations", true, "follow",
					 options->request.follow, "pools", names));
	for (const char *const *name = builtin_pools; *name; name++)
		json_array_append_new(names, json_string(*name));
	for (unsigned i = 0; i < pools->len; i++) {
		struct pool *pool = &g_array_index(pools, struct pool, i);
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
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		/* A compiler's clone may take other arguments. */
		if (strstr(symbol->name, "[clone ") ||
		    (strchr(symbol->name, '.') && !strchr(symbol->name, '(')))
			say_warning("--allocator: calls to %s are not recorded, as the compiler "
				    "may have changed its arguments; declare it noipa",
				    symbol->name);
		else
			g_array_append_val(
				entries, ((struct allocator_entry){symbol->address, *function, 0}));
	}
	return symbols->len;
}

static void find_pools(GArray *pools, struct module *module, GArray *entries)
{
	for (unsigned i = 0; i < pools->len; i++) {
		struct pool *pool = &g_array_index(pools, struct pool, i);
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
	if (!questions->allocators.pools)
		return NULL;

	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct allocator_entry));
	GArray *hooks = g_array_new(false, false, sizeof(struct allocator_hook));

	questions->allocators.was_asked = true;
	for (unsigned i = 0; i < questions->new_modules->len; i++) {
		find_builtins(questions->allocators.replacing_new, GINT_TO_POINTER(pid),
			      questions->new_modules->pdata[i], entries);
		find_pools(questions->allocators.pools, questions->new_modules->pdata[i], entries);
	}
	for (unsigned i = 0; i < entries->len; i++) {
		const struct allocator_entry *entry =
			&g_array_index(entries, struct allocator_entry, i);
		const struct allocator_function *function = &entry->function;
		const struct allocator_hook hook = {
			entry->pc,	 function->family,   entry->flags,  function->size,
			function->count, function->released, function->out, function->measures};

		questions->allocators.has_malloc |=
			hook.size && !hook.measures && hook.family <= TRACERD_FAMILY_ANY;
		g_array_append_val(hooks, hook);
	}
	return hooks;
}

void allocators_finish(const struct questions *questions)
{
	const GArray *pools = questions->allocators.pools;

	if (!questions->allocators.was_asked)
		return;
	for (unsigned i = 0; i < pools->len; i++) {
		const struct pool *pool = &g_array_index(pools, struct pool, i);

		if (!pool->is_found)
			say_warning(
				"--allocator: no module has both %s and %s; they may be inlined, "
				"or stripped",
				pool->allocate.name, pool->release.name);
	}
	if (!questions->allocators.has_malloc && !pools->len)
		say_warning(
			"no allocator was found, so no heap block was recorded: a static program "
			"needs its symbols, and one with an allocator of its own --allocator");
}
