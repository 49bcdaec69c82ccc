#include "client/report/framework/output.h"
#include "client/report/framework/spaces.h"

#include <inttypes.h>

static const struct tracerd_mapping *code_at(const struct space *space, uint64_t pc)
{
	for (guint i = space->code->len; i--;) {
		const struct tracerd_mapping *mapping = space->code->pdata[i];

		if (pc >= mapping->start && pc < mapping->end)
			return mapping;
	}
	return NULL;
}

GPtrArray *objects_stack(struct objects *objects, uint32_t space, uint64_t stack)
{
	GPtrArray *frames = g_ptr_array_new();
	size_t size = 0;
	const char *pcs =
		tracerd_reader_note(objects->trace->reader, TRACERD_NOTE_STACK, stack, &size);

	for (size_t i = 0; pcs && i < size / sizeof(uint64_t); i++) {
		uint64_t pc = 0;

		memcpy(&pc, pcs + i * sizeof(pc), sizeof(pc));
		/* All but the first are return addresses, which may lie on the next line. */
		pc -= i > 0;
		g_ptr_array_add(frames,
				(void *)places_at(objects->trace->places,
						  code_at(objects_space(objects, space), pc), pc));
	}
	return frames;
}

/* Nobody looks for their bug in operator new, std::vector or strdup(). */
static bool is_runtime(const struct place *place)
{
	static const char *const modules[] = {"libc.so", "libc-", "libstdc++", "libc++", "ld-"};
	static const char *const functions[] = {
		"malloc",	 "calloc",   "realloc",	 "reallocarray", "posix_memalign",
		"aligned_alloc", "memalign", "valloc",	 "pvalloc",	 "strdup",
		"xmalloc",	 "xcalloc",  "xrealloc",
	};
	static const char *const scopes[] = {"operator new", "std::", "__gnu_cxx::", "__libc_"};

	for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
		if (g_str_has_prefix(place->module, modules[i]))
			return true;
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		if (g_str_equal(place->function, functions[i]))
			return true;
	for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++)
		if (g_str_has_prefix(place->function, scopes[i]))
			return true;
	return place->file && strstr(place->file, "/include/c++/");
}

const struct place *object_site(struct objects *objects, const struct object *object)
{
	if (object->kind != OBJECT_HEAP)
		return NULL;

	g_autoptr(GPtrArray) frames = objects_stack(objects, object->space, object->stack);

	for (guint i = 0; i < frames->len; i++)
		if (!is_runtime(frames->pdata[i]))
			return frames->pdata[i];
	return frames->len ? frames->pdata[0] : NULL;
}

static char *make_name(struct objects *objects, const struct named_object *named)
{
	const struct object *object = &named->object;
	const struct place *site = object_site(objects, object);

	switch (object->kind) {
	case OBJECT_GLOBAL:
		return g_strdup(named->symbol);
	case OBJECT_STACK:
		return g_strdup_printf("stack of thread %u", object->tid);
	case OBJECT_HEAP:
		return site ? g_strdup_printf("heap from %s (%s)", site->function, site->location)
			    : g_strdup("heap from an unknown place");
	case OBJECT_MAPPING:
		if (named->module)
			return g_strdup_printf("%s (unnamed data)", module_name(named->module));
		if (*object->mapping->path)
			return g_strdup(object->mapping->path);
		return g_strdup_printf("anonymous mapping at 0x%" PRIx64, object->start);
	default:
		return g_strdup("unknown memory");
	}
}

const char *object_name(struct objects *objects, const struct object *object)
{
	struct named_object *named = objects->all->pdata[object->index];

	if (!named->name) {
		g_autofree char *name = make_name(objects, named);

		named->name = g_utf8_validate(name, -1, NULL) ? g_strdup(name) : escape_text(name);
	}
	return named->name;
}

char *object_field(const struct object *object, uint64_t address)
{
	const struct named_object *named = (const struct named_object *)object;

	return object->kind == OBJECT_GLOBAL ? module_field_at(named->module, address) : NULL;
}

json_t *object_to_json(struct objects *objects, const struct object *object)
{
	static const char *const kinds[] = {
		[OBJECT_UNKNOWN] = "unknown", [OBJECT_MAPPING] = "mapping",
		[OBJECT_GLOBAL] = "global",   [OBJECT_STACK] = "stack",
		[OBJECT_HEAP] = "heap",
	};
	const struct named_object *named = (const struct named_object *)object;
	const struct place *site = object_site(objects, object);
	json_t *json = json_pack("{s:s, s:s, s:o}", "name", object_name(objects, object), "kind",
				 kinds[object->kind], "address", json_address(object->start));

	json_set_count(json, "size", object->size);
	json_set_count(json, "space", object->space);
	if (named->module)
		json_object_set_new(json, "module", json_text(module_name(named->module)));
	if (object->kind == OBJECT_STACK)
		json_set_count(json, "tid", object->tid);
	if (site)
		json_object_set_new(json, "site", place_to_json(site));
	return json;
}
