#include "client/model/origins.h"

#include "client/symbols/x86/readings.h"

#define MOST_HANDOVERS 12

struct known_reading {
	struct module *module;
	uint64_t pc, argument;
	int64_t offset;
	bool is_known;
	struct block_reading reading;
};

static struct block_reading follow(struct objects *objects, struct module *module, uint64_t pc,
				   struct handover given)
{
	struct known_reading like = {module, pc, given.argument, .offset = given.offset};
	struct known_reading *known = TABLE_ROW(&objects->block_readings, &like, is_known);

	if (!known->is_known)
		known->reading = module_follow_block(module, pc, given);
	known->is_known = true;
	return known->reading;
}

static struct handover first_handover(struct objects *objects, const struct object *object,
				      struct call_stack stack)
{
	struct symbol function;
	bool stores =
		module_function_at(program_module_at(objects->program, object->space, stack.pcs[0]),
				   stack.pcs[0], &function) &&
		g_str_has_suffix(function.name, "posix_memalign");

	return (struct handover){true, .argument = stores};
}

/* An outer caller's name tells more blocks apart, but a wrapper's caller may lack the type. */
static const struct pointee *better_of(const struct pointee *inner, const struct pointee *outer)
{
	if (!inner || !outer)
		return inner ?: outer;
	if (!outer->path)
		return type_is_vague(inner->type) && !inner->path ? outer : inner;
	return type_is_vague(outer->type) && !type_is_vague(inner->type)
		       ? pointee_as(outer, inner->type)
		       : outer;
}

static void find_origin(struct objects *objects, const struct object *object, struct origin *origin)
{
	struct call_stack stack = program_stack(objects->program, object->id);
	struct handover given =
		stack.count ? first_handover(objects, object, stack) : (struct handover){0};
	const struct pointee *pointee = NULL;
	bool is_shifted = false;

	origin->wrappers = 1;
	for (size_t i = 1; i < MIN(stack.count, MOST_HANDOVERS) && given.happens; i++) {
		struct module *module =
			program_module_at(objects->program, object->space, stack_pc(stack, i));
		struct block_reading reading = follow(objects, module, stack.pcs[i], given);

		/* The C library's own variables mean nothing to its caller. */
		if (module_is_of_system(module) && !module_is_program(module))
			reading.pointee = NULL;

		given = reading.onward;
		is_shifted |= reading.is_shifted;
		/* What a wrapper calls a block that it hands on is no name for it. */
		if (reading.pointee && (!given.happens || !type_is_vague(reading.pointee->type)))
			pointee = better_of(pointee, reading.pointee);
		if (given.happens && !given.argument && origin->wrappers == i)
			origin->wrappers++;
	}
	if (!pointee)
		return;
	origin->source = OWNED(pointee_describe(pointee, pointee_is_many(pointee, object->size, 0)),
			       json_decref);
	json_object_del(origin->source, "function");
	if (is_shifted)
		json_object_del(origin->source, "layout");
}

const struct origin *origin_of(struct objects *objects, const struct object *object)
{
	struct origin **origin = DENSE_AT(&objects->origins, struct origin *, object->index);

	if (!*origin)
		find_origin(objects, object, *origin = SCOPE_NEW(struct origin, 1));
	return *origin;
}
