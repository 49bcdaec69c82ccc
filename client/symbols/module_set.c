#include "client/symbols/image.h"

struct member {
	uint64_t end; /* for count_up_to(), which then gives the first that ends above an address */
	struct module *module;
};

struct module_set *module_set_new(void)
{
	struct module_set *set = g_new0(struct module_set, 1);

	set->modules = g_array_new(FALSE, FALSE, sizeof(struct member));
	return set;
}

struct module_set *module_set_copy(const struct module_set *set)
{
	struct module_set *copy = module_set_new();

	g_array_append_vals(copy->modules, set->modules->data, set->modules->len);
	return copy;
}

void module_set_free(struct module_set *set)
{
	if (!set)
		return;
	g_clear_pointer(&set->unwinder, unwinder_free);
	g_array_unref(set->modules);
	g_free(set);
}

size_t module_set_count(const struct module_set *set)
{
	return set->modules->len;
}

struct module *module_set_at(const struct module_set *set, size_t index)
{
	return index < set->modules->len ? g_array_index(set->modules, struct member, index).module
					 : NULL;
}

static void remove_at(struct module_set *set, size_t index)
{
	g_array_remove_index(set->modules, index);
	/* It has cached rules by address. */
	g_clear_pointer(&set->unwinder, unwinder_free);
}

void module_set_add(struct module_set *set, struct module *module)
{
	if (!module)
		return;

	size_t index = count_up_to(set->modules, module->start);

	if (module_set_at(set, index) == module)
		return;
	while (index < set->modules->len && module_set_at(set, index)->start < module->end)
		remove_at(set, index);
	g_array_insert_vals(set->modules, index, &(struct member){module->end, module}, 1);
}

void module_set_remove(struct module_set *set, uint64_t start, uint64_t length)
{
	uint64_t end = start + MIN(length, UINT64_MAX - start);
	size_t index = count_up_to(set->modules, start);

	for (struct module *module; (module = module_set_at(set, index)) && module->start < end;) {
		if (module->code_start >= start && module->code_end <= end)
			remove_at(set, index);
		else
			index++;
	}
}

struct module *module_set_find(const struct module_set *set, uint64_t address)
{
	struct module *module = module_set_at(set, count_up_to(set->modules, address));

	return module && module->start <= address ? module : NULL;
}
