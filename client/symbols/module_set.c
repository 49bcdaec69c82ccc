#include "client/symbols/image.h"

struct module_set *module_set_new(void)
{
	struct module_set *set = g_new0(struct module_set, 1);

	set->modules = g_ptr_array_new();
	return set;
}

struct module_set *module_set_copy(const struct module_set *set)
{
	struct module_set *copy = module_set_new();

	g_ptr_array_extend(copy->modules, set->modules, NULL, NULL);
	return copy;
}

void module_set_free(struct module_set *set)
{
	if (!set)
		return;
	g_clear_pointer(&set->unwinder, unwinder_free);
	g_ptr_array_unref(set->modules);
	g_free(set);
}

size_t module_set_count(const struct module_set *set)
{
	return set->modules->len;
}

struct module *module_set_at(const struct module_set *set, size_t index)
{
	return index < set->modules->len ? set->modules->pdata[index] : NULL;
}

/* The index of the first module that ends above this address. */
static size_t first_above(const struct module_set *set, uint64_t address)
{
	size_t low = 0, high = set->modules->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (module_set_at(set, middle)->end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void remove_at(struct module_set *set, size_t index)
{
	g_ptr_array_remove_index(set->modules, index);
	/* It has cached rules by address. */
	g_clear_pointer(&set->unwinder, unwinder_free);
}

void module_set_add(struct module_set *set, struct module *module)
{
	if (!module)
		return;

	size_t index = first_above(set, module->start);

	if (module_set_at(set, index) == module)
		return;
	while (index < set->modules->len && module_set_at(set, index)->start < module->end)
		remove_at(set, index);
	g_ptr_array_insert(set->modules, index, module);
}

void module_set_remove(struct module_set *set, uint64_t start, uint64_t length)
{
	uint64_t end = start + MIN(length, UINT64_MAX - start);
	size_t index = first_above(set, start);

	for (struct module *module; (module = module_set_at(set, index)) && module->start < end;) {
		if (module->code_start >= start && module->code_end <= end)
			remove_at(set, index);
		else
			index++;
	}
}

struct module *module_set_find(const struct module_set *set, uint64_t address)
{
	struct module *module = module_set_at(set, first_above(set, address));

	return module && module->start <= address ? module : NULL;
}
