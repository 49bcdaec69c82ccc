#include "client/attach/census/regions.h"

#include "client/attach/census/remote.h"
#include "client/symbols/image.h"

struct reading {
	const struct module_set *modules;
	GArray *regions;
};

static void add_region(void *context, const struct tracerd_mapping *mapping)
{
	const struct reading *reading = context;
	const struct module *module = module_set_find(reading->modules, mapping->start);
	struct heap_region region = {mapping->start, mapping->end,
				     .is_break = g_str_equal(mapping->path, "[heap]")};
	GArray *all = reading->regions;
	struct heap_region *last =
		all->len ? &g_array_index(all, struct heap_region, all->len - 1) : NULL;

	if ((mapping->flags & ~TRACERD_MAPPING_EXECUTE) !=
		    (TRACERD_MAPPING_READ | TRACERD_MAPPING_WRITE) ||
	    (*mapping->path && !region.is_break && !g_str_has_prefix(mapping->path, "[anon")))
		return;
	/* The kernel merges a module's bss with an anonymous neighbour. */
	if (module)
		region.start = (module_end(module) + REMOTE_PAGE - 1) & -REMOTE_PAGE;
	/* madvise() and mbind() cut one block's mapping in pieces. */
	if (last && last->end == region.start && last->is_break == region.is_break)
		last->end = region.end;
	else if (region.start < region.end)
		g_array_append_val(all, region);
}

GArray *heap_regions_read(pid_t tid, const struct module_set *modules)
{
	struct reading reading = {modules, g_array_new(false, false, sizeof(struct heap_region))};

	for_each_mapping(tid, add_region, &reading);
	return reading.regions;
}

void *span_holding(const GArray *spans, uint64_t address)
{
	size_t count = count_up_to(spans, address);
	struct span *span = count ? (void *)(spans->data + (count - 1) * g_array_get_element_size(
										 (GArray *)spans))
				  : NULL;

	return span && address < span->end ? span : NULL;
}
