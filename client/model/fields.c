#include "client/model/fields.h"

#include "client/model/calls.h"
#include "client/model/origins.h"
#include "client/symbols/data/variables.h"
#include "client/symbols/x86/readings.h"

#define DEEPEST_LAYOUT 32

struct layout_field {
	uint64_t offset, size;
	const char *suffix;
	const struct layout *inner;  /* of an array's elements, or NULL */
	const struct object *object; /* once it is touched */
};

/* Each object has its own. */
struct layout {
	uint64_t size;
	GArray *fields;
};

static const struct layout *layout_from(const json_t *json, unsigned depth)
{
	if (!json_count_at(json, "size") || depth > DEEPEST_LAYOUT)
		return NULL;

	struct layout *layout = SCOPE_NEW(struct layout, 1);

	*layout = (struct layout){json_count_at(json, "size"), SCOPE_ARRAY(struct layout_field)};
	FOR_EACH_JSON (row, json_at(json, "fields")) {
		const struct layout_field field = {
			json_integer_value(json_array_get(row, 0)),
			json_integer_value(json_array_get(row, 1)),
			json_string_value(json_array_get(row, 2)) ?: "",
			.inner = layout_from(json_array_get(row, 3), depth + 1)};

		g_array_append_val(layout->fields, field);
	}
	SORT_BY(layout->fields, struct layout_field, offset);
	return layout;
}

static const struct object *field_named(struct objects *objects, const struct object *whole,
					const char *stem, const char *suffix, const char *function)
{
	const char *name =
		program_string(objects->program, "%s%s%s%s", stem, *suffix ? suffix + 1 : "",
			       function ? " in " : "", function ?: "");

	return objects_find(objects,
			    (struct object){OBJECT_FIELD, whole->space, whole->index, name,
					    .label = name, .whole = whole, .detail = DETAIL_NONE});
}

static const struct object *field_at(struct objects *objects, const struct object *object,
				     uint64_t offset)
{
	const struct layout *layout = object->layout;
	struct layout_field *field = NULL;

	if (object->is_many)
		offset %= layout->size;
	while (layout) {
		size_t count = count_up_to(layout->fields, offset);
		struct layout_field *next =
			count ? &g_array_index(layout->fields, struct layout_field, count - 1)
			      : NULL;

		if (!next || offset - next->offset >= next->size)
			break;
		field = next;
		layout = field->inner;
		offset = layout ? (offset - field->offset) % layout->size : 0;
	}
	if (field && !field->object)
		field->object = field_named(objects, object, json_text_at(object->source, "stem"),
					    field->suffix, object_function(object));
	return field ? field->object : object;
}

static json_t *describe_global(const struct object *object)
{
	uint64_t start;
	const struct pointee *variable =
		global_at(object->module, object->start - module_bias(object->module), &start);

	return variable ? OWNED(pointee_describe(variable, variable->is_list), json_decref) : NULL;
}

/* At an object's first access: finds out what the source says of it, and so how it is divided. */
static void decide_detail(struct objects *objects, struct object *object)
{
	if (object->kind == OBJECT_GLOBAL)
		object->source = describe_global(object);
	else if (object->kind == OBJECT_HEAP && !object->is_earlier)
		object->source = origin_of(objects, object)->source;
	object->is_many = json_is_true(json_at(object->source, "many"));
	object->layout = layout_from(json_at(object->source, "layout"), 0);
	if (json_at(object->source, "bounds"))
		object->detail =
			object_is_inferred(object) ? DETAIL_IF_CONFIRMED : DETAIL_UNLESS_DENIED;
	else if (object->layout)
		object->detail = DETAIL_BY_OFFSET;
	else if (object->kind == OBJECT_GLOBAL || object->module ||
		 (object->source && json_at(object->source, "name") &&
		  !json_is_true(json_at(object->source, "vague"))))
		object->detail = DETAIL_NONE;
	else
		object->detail = DETAIL_BY_INSTRUCTION;
}

static const struct operand_reading *reading_of(struct objects *objects,
						const struct tracerd_instruction *instruction,
						enum operand_role role)
{
	static const struct operand_reading none;
	const struct operand_reading **known =
		DENSE_AT(&objects->readings, const struct operand_reading *,
			 (size_t)instruction->index *OPERAND_ROLES + role);

	if (!*known)
		*known = module_read_operand(program_module(objects->program, instruction->mapping),
					     instruction->pc, role)
				 ?: &none;
	return *known == &none ? NULL : *known;
}

/* Whether it is only a place where the heap may be, and says nothing of what lies there. */
static bool has_no_identity(const struct object *object)
{
	if (object->kind == OBJECT_MAPPING)
		return !*object->label || g_str_equal(object->label, "[heap]") ||
		       g_str_has_prefix(object->label, "[anon");
	return object->is_earlier &&
	       (!json_at(object->source, "name") || object->detail >= DETAIL_UNLESS_DENIED);
}

static const struct object *object_of_reading(struct objects *objects, const struct object *place,
					      const struct operand_reading *reading,
					      uint64_t address)
{
	g_autofree char *name = pointee_name(reading->pointee, reading->is_many);
	const char *function = reading->pointee->function;
	bool is_block = place->is_earlier && place->detail < DETAIL_UNLESS_DENIED;
	struct object *object = objects_find(
		objects, (struct object){OBJECT_HEAP, place->space, is_block ? place->index + 1 : 0,
					 program_string(objects->program, "%s%s%s", name,
							function ? " in " : "", function ?: ""),
					 .start = is_block ? place->start : address,
					 .size = is_block ? place->size : 0, .is_from_code = true,
					 .detail = DETAIL_NONE});

	if (!object->source)
		object->source =
			OWNED(pointee_describe(reading->pointee, reading->is_many), json_decref);
	return object;
}

static const struct object *field_of_reading(struct objects *objects, const struct object *object,
					     const struct operand_reading *reading,
					     uint64_t address)
{
	const struct pointee *pointee = reading->pointee;
	bool is_own = has_no_identity(object) && !reading->is_in_frame;

	/* The main thread's lies in a mapping that it may share with the heap. */
	if (is_own && (reading->is_thread_local || (pointee->is_from_global && !pointee->parent))) {
		object = objects_find(objects, (struct object){OBJECT_GLOBAL, object->space,
							       .start = address,
							       .label = "thread-local data",
							       .detail = DETAIL_NONE});
		is_own = false;
	}
	if (!pointee)
		return object;

	const struct object *whole =
		is_own ? object_of_reading(objects, object, reading, address) : object;
	g_autofree char *stem = *reading->suffix ? pointee_stem(pointee, reading->is_many)
						 : pointee_name(pointee, reading->is_many);

	if (!*reading->suffix && (is_own || !pointee->path))
		return whole;
	return field_named(objects, whole, stem, reading->suffix, pointee->function);
}

/* reading may be NULL. A pointer to a member has another type, and still lies in the object. */
static bool is_borne_out(const struct object *object, const struct operand_reading *reading)
{
	const struct type *type = reading && reading->pointee ? reading->pointee->type : NULL;

	if (type && g_str_equal(type->name, json_text_at(object->source, "type")))
		return true;
	if (object->detail == DETAIL_IF_CONFIRMED)
		return false;
	return !type || type_is_vague(type) ||
	       (object->layout && (type->kind != TYPE_RECORD || type->size < object->layout->size));
}

struct known_field {
	const struct operand_reading *reading;
	const struct object *object, *field;
};

/* reading may be NULL. */
static const struct object *field_by(struct objects *objects, const struct extent *extent,
				     const struct operand_reading *reading, uint64_t address)
{
	const struct object *object = extent->object;

	if (object->detail >= DETAIL_UNLESS_DENIED && is_borne_out(object, reading))
		return object->layout ? field_at(objects, object, address - extent->base) : object;
	if (object->detail == DETAIL_IF_CONFIRMED && !reading)
		return objects_find(objects,
				    (struct object){OBJECT_MAPPING, object->space, object->start,
						    .start = object->start, .size = object->size,
						    .label = "", .detail = DETAIL_NONE});
	/* A push or a call touches the stack too, whatever its operand is. */
	if (!reading || (object->kind == OBJECT_STACK && !reading->is_only_access))
		return object;

	struct known_field *known =
		TABLE_ROW(&objects->fields_by_reading,
			  (&(struct known_field){reading, .object = object}), field);

	return known->field ?: (known->field = field_of_reading(objects, object, reading, address));
}

const struct object *fields_work_out(struct objects *objects, const struct extent *extent,
				     const struct tracerd_instruction *instruction,
				     uint64_t address)
{
	const struct object *object = extent->object;

	if (object->detail == DETAIL_UNDECIDED)
		decide_detail(objects, (struct object *)object);
	if (object->detail == DETAIL_BY_OFFSET)
		return field_at(objects, object, address - extent->base);
	if (object->detail == DETAIL_NONE)
		return object;

	const struct object *field =
		field_by(objects, extent, reading_of(objects, instruction, OPERAND_OWN), address);

	if (object->detail == DETAIL_BY_INSTRUCTION)
		objects->field_hints[instruction->index % OBJECTS_BY_INSTRUCTION] =
			(struct field_hint){instruction, object, field};
	return field;
}

/* A thread's open call of a string routine. */
struct routine_call {
	const struct tracerd_instruction *instruction; /* NULL if there is none */
	uint64_t slot;
	unsigned depth; /* of the calls within it, such as the dynamic linker's */
};

static void follow_call(struct objects *objects, struct routine_call *call,
			const struct tracerd_record *access)
{
	const struct tracerd_instruction *instruction = access->instruction;

	if (call->instruction && access->address < call->slot) {
		call->depth += access_is_call(access) ? 1 : -1;
		return;
	}

	bool is_routine = access_is_call(access) &&
			  (reading_of(objects, instruction, OPERAND_READ_BY_CALLEE) ||
			   reading_of(objects, instruction, OPERAND_WRITTEN_BY_CALLEE));

	objects->threads_in_routines += is_routine - (call->instruction != NULL);
	*call = (struct routine_call){is_routine ? instruction : NULL, .slot = access->address};
}

const struct object *fields_follow(struct objects *objects, const struct tracerd_batch *batch,
				   const struct tracerd_record *access)
{
	const struct tracerd_instruction *instruction = access->instruction;
	struct routine_call *call =
		DENSE_AT(&objects->routine_calls, struct routine_call, batch->thread);
	const struct extent *extent = objects_of(objects, batch, access);
	const struct object *field = field_in(objects, extent, instruction, access->address);

	if (objects->has_every_access && access_changes_calls(access)) {
		follow_call(objects, call, access);
		return field;
	}
	if (!call->instruction || call->depth ||
	    instruction->mapping == call->instruction->mapping ||
	    extent->object->detail < DETAIL_BY_INSTRUCTION ||
	    reading_of(objects, instruction, OPERAND_OWN) ||
	    (extent->object->kind == OBJECT_STACK && access->address <= call->slot))
		return field;

	enum operand_role role =
		access->kind == TRACERD_WRITE ? OPERAND_WRITTEN_BY_CALLEE : OPERAND_READ_BY_CALLEE;

	return field_by(objects, extent, reading_of(objects, call->instruction, role),
			access->address);
}
