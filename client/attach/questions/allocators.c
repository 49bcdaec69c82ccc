/* --allocations: adds the allocators' entry points to the answer when code is mapped. */
#include "client/attach/cli/message.h"
#include "client/attach/cli/pools.h"
#include "client/attach/questions/questions.h"
#include "common/escape.h"

#define STATE "allocators"

struct search {
	GArray *pools;
	GHashTable *replacing_new; /* the pids whose programs do */
	bool was_asked, has_malloc;
};

static void search_free(void *search)
{
	g_array_unref(((struct search *)search)->pools);
	g_hash_table_unref(((struct search *)search)->replacing_new);
	g_free(search);
}

static bool prepare(struct session *session, GError **error)
{
	const struct options *options = session->options;

	if (!options->request.allocations)
		return true;

	struct search *search = g_new0(struct search, 1);
	json_t *names = json_array();

	search->replacing_new = g_hash_table_new(NULL, NULL);
	search->pools = g_array_new(false, true, sizeof(struct pool));
	g_array_set_clear_func(search->pools, (GDestroyNotify)pool_clear);
	g_array_set_size(search->pools, options->allocators->len);
	g_datalist_set_data_full(&session->topic_data, STATE, search, search_free);
	json_object_update_new(options->request.header,
			       json_pack("{sbsbso}", "allocations", true, "follow",
					 options->request.follow, "pools", names));
	for (const char *const *name = builtin_pools; *name; name++)
		json_array_append_new(names, json_string(*name));
	for (unsigned i = 0; i < search->pools->len; i++) {
		struct pool *pool = &g_array_index(search->pools, struct pool, i);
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
				    "may have "
				    "changed its arguments; declare it noipa",
				    symbol->name);
		else
			g_array_append_val(
				entries, ((struct allocator_entry){symbol->address, *function, 0}));
	}
	return symbols->len;
}

static void find_pools(struct search *search, struct module *module, GArray *entries)
{
	for (unsigned i = 0; i < search->pools->len; i++) {
		struct pool *pool = &g_array_index(search->pools, struct pool, i);
		bool allocates = find_function(module, &pool->allocate, entries);

		pool->is_found |= find_function(module, &pool->release, entries) && allocates;
	}
}

static void find_builtins(struct search *search, void *pid, struct module *module, GArray *entries)
{
	bool is_new_replaced = g_hash_table_contains(search->replacing_new, pid);

	allocators_find(module, &is_new_replaced, entries);
	if (is_new_replaced)
		g_hash_table_add(search->replacing_new, pid);
	else
		g_hash_table_remove(search->replacing_new, pid);
}

static bool handle(struct session *session, const json_t *body, json_t *answer,
		   G_GNUC_UNUSED GError **error)
{
	struct search *search = g_datalist_get_data(&session->topic_data, STATE);

	if (!search)
		return true;

	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct allocator_entry));
	json_t *hooks = json_array();

	search->was_asked = true;
	for (unsigned i = 0; i < session->new_modules->len; i++) {
		find_builtins(search, GSIZE_TO_POINTER(number_member(body, "pid")),
			      session->new_modules->pdata[i], entries);
		find_pools(search, session->new_modules->pdata[i], entries);
	}
	for (unsigned i = 0; i < entries->len; i++) {
		const struct allocator_entry *entry =
			&g_array_index(entries, struct allocator_entry, i);
		const struct allocator_function *function = &entry->function;

		search->has_malloc |= function->size && !function->measures &&
				      function->family <= TRACERD_FAMILY_ANY;
		json_array_append_new(
			hooks, json_pack("[Iiiiiiii]", (json_int_t)entry->pc, function->family,
					 entry->flags, function->size, function->count,
					 function->released, function->out, function->measures));
	}
	json_object_set_new(answer, "allocators", hooks);
	return true;
}

static bool finish(struct session *session, G_GNUC_UNUSED GError **error)
{
	const struct search *search = g_datalist_get_data(&session->topic_data, STATE);

	if (!search || !search->was_asked)
		return true;
	for (unsigned i = 0; i < search->pools->len; i++) {
		const struct pool *pool = &g_array_index(search->pools, struct pool, i);

		if (!pool->is_found)
			say_warning(
				"--allocator: no module has both %s and %s; they may be inlined, "
				"or stripped",
				pool->allocate.name, pool->release.name);
	}
	if (!search->has_malloc && !search->pools->len)
		say_warning(
			"no allocator was found, so no heap block was recorded: a static program "
			"needs its symbols, and one with an allocator of its own --allocator");
	return true;
}

const struct topic allocators_topic = {"code", prepare, handle, finish};
