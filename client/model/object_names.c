#include "client/model/origins.h"

#include <inttypes.h>

static const char *name_by_stack(struct objects *objects, const struct object *object)
{
	const struct place *site = object_site(objects, object),
			   *caller = object_caller(objects, object);
	const char *variable = json_text_at(origin_of(objects, object)->source, "name");
	g_autoptr(GString) name = g_string_new(variable);

	if (!site)
		return "heap from an unknown place";
	g_string_append_printf(name, "%sheap from %s (%s)", *variable ? ", " : "", site->function,
			       site->location);
	if (caller)
		g_string_append_printf(name, " via %s (%s)", caller->function, caller->location);
	return program_string(objects->program, "%s", name->str);
}

static bool may_have_ended(struct objects *objects, const struct object *object)
{
	const struct earlier_heap *heap = &program_space(objects->program, object->space)->earlier;

	return object->is_earlier && !heap->sees_frees && !heap->is_renewed;
}

static const char *name_by_source(struct objects *objects, const struct object *object)
{
	g_autoptr(GString) name = g_string_new(json_text_at(object->source, "name"));

	if (!name->len)
		g_string_printf(name, "heap block at 0x%" PRIx64, object->start);
	if (object_function(object))
		g_string_append_printf(name, " in %s", object_function(object));
	if (object_is_inferred(object))
		g_string_append(name, " (bounds inferred)");
	else if (may_have_ended(objects, object))
		g_string_append(name, " (at the attach)");
	return program_string(objects->program, "%s", name->str);
}

const char *object_name(struct objects *objects, const struct object *object)
{
	struct program *program = objects->program;

	if (object->kind == OBJECT_FIELD)
		return object->label;
	if (object->kind == OBJECT_HEAP)
		return (object_has_stack(object) ? name_by_stack : name_by_source)(objects, object);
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

char *object_spot(struct objects *objects, const struct object *object, uint64_t address,
		  uint64_t base)
{
	const struct object *whole = object->whole;
	const char *name = object_name(objects, object),
		   *stem = json_text_at(whole->source, "stem");
	const char *brackets = g_strrstr(stem, "[]");
	char *spot = whole->kind == OBJECT_GLOBAL ? module_field_at(whole->module, address) : NULL;

	if (spot)
		return spot;
	if (object != whole && whole->layout && whole->is_many && brackets &&
	    g_str_has_prefix(name, stem))
		return g_strdup_printf("%.*s[%" PRIu64 "%s", (int)(brackets - stem), name,
				       (address - base) /
					       json_count_at(whole->source, "layout.size"),
				       name + (brackets - stem) + 1);
	/* An instruction tells what something is, and not where it begins. */
	if (object != whole || whole->is_from_code)
		return g_strdup(name);
	return g_strdup_printf("%s + %" PRIu64, name, address - base);
}

json_t *object_to_json(struct objects *objects, const struct object *object)
{
	static const char *const kinds[] = {
		[OBJECT_UNKNOWN] = "unknown", [OBJECT_MAPPING] = "mapping",
		[OBJECT_GLOBAL] = "global",   [OBJECT_STACK] = "stack",
		[OBJECT_HEAP] = "heap",	      [OBJECT_FIELD] = "field",
	};
	const struct place *site = object_site(objects, object),
			   *caller = object_caller(objects, object);
	const json_t *source =
		object_has_stack(object) ? origin_of(objects, object)->source : object->source;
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
	if (caller)
		json_object_set_new(json, "caller", place_to_json(caller));
	if (json_at(source, "type"))
		json_object_set_new(json, "type", json_text(json_text_at(source, "type")));
	if (object->kind == OBJECT_HEAP)
		json_object_set_new(json, "known_from",
				    json_string(object->is_earlier     ? "census"
						: object->is_from_code ? "code"
								       : "allocation"));
	if (object_is_inferred(object))
		json_object_set_new(json, "inferred", json_true());
	return json;
}

json_t *field_to_json(struct objects *objects, const struct object *field)
{
	json_t *json = json_pack("{s:s, s:s}", "name", field->label, "object",
				 object_name(objects, field->whole));

	if (field->whole->kind == OBJECT_STACK)
		json_set_count(json, "tid", field->whole->tid);
	return json;
}
