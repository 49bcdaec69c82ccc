#include "client/model/objects.h"

#include <inttypes.h>

/* Nobody looks for their bug in operator new, std::vector or strdup(). */
static bool is_runtime(const struct place *place)
{
	static const char *const modules[] = {"libc.so", "libc-", "libstdc++",
					      "libc++",	 "ld-",	  NULL};
	static const char *const functions[] = {
		"malloc",	 "calloc",   "realloc",	 "reallocarray", "posix_memalign",
		"aligned_alloc", "memalign", "valloc",	 "pvalloc",	 "strdup",
		"xmalloc",	 "xcalloc",  "xrealloc", NULL,
	};
	static const char *const scopes[] = {"operator new", "std::", "__gnu_cxx::", "__libc_",
					     NULL};

	return has_any_prefix(place->module, modules) ||
	       g_strv_contains(functions, place->function) ||
	       has_any_prefix(place->function, scopes) ||
	       (place->file && strstr(place->file, "/include/c++/"));
}

const struct place *object_site(struct objects *objects, const struct object *object)
{
	if (object->kind != OBJECT_HEAP)
		return NULL;

	struct call_stack stack = program_stack(objects->program, object->id);

	for (size_t i = 0; i < stack.count; i++) {
		const struct place *place =
			place_in_stack(objects->program, object->space, stack, i);

		if (!is_runtime(place))
			return place;
	}
	return stack.count ? place_in_stack(objects->program, object->space, stack, 0) : NULL;
}

const char *object_name(struct objects *objects, const struct object *object)
{
	struct program *program = objects->program;
	const struct place *site = object_site(objects, object);

	if (site)
		return program_string(program, "heap from %s (%s)", site->function, site->location);
	if (object->kind == OBJECT_HEAP)
		return "heap from an unknown place";
	if (object->kind == OBJECT_STACK)
		return program_string(program, "stack of thread %u", object->tid);
	if (object->kind == OBJECT_UNKNOWN)
		return "unknown memory";
	if (object->kind == OBJECT_MAPPING && object->module)
		return program_string(program, "%s (unnamed data)", module_name(object->module));
	return *object->label
		       ? program_string(program, "%s", object->label)
		       : program_string(program, "anonymous mapping at 0x%" PRIx64, object->start);
}

char *object_field(const struct object *object, uint64_t address)
{
	return object->kind == OBJECT_GLOBAL ? module_field_at(object->module, address) : NULL;
}

json_t *object_to_json(struct objects *objects, const struct object *object)
{
	static const char *const kinds[] = {
		[OBJECT_UNKNOWN] = "unknown", [OBJECT_MAPPING] = "mapping",
		[OBJECT_GLOBAL] = "global",   [OBJECT_STACK] = "stack",
		[OBJECT_HEAP] = "heap",
	};
	const struct place *site = object_site(objects, object);
	json_t *json = json_pack("{s:s, s:s, s:o}", "name", object_name(objects, object), "kind",
				 kinds[object->kind], "address", json_address(object->start));

	json_set_count(json, "size", object->size);
	json_set_count(json, "space", object->space);
	if (object->module)
		json_object_set_new(json, "module", json_text(module_name(object->module)));
	if (object->kind == OBJECT_STACK)
		json_set_count(json, "tid", object->tid);
	if (site)
		json_object_set_new(json, "site", place_to_json(site));
	return json;
}
