/*
 * What an access touches, more finely than by its address alone: a field of an object, a variable
 * on a stack, or in memory with no name, what the instruction's own pointer says.
 */
#pragma once

#include "client/model/objects.h"

const struct object *fields_work_out(struct objects *objects, const struct extent *extent,
				     const struct tracerd_instruction *instruction,
				     uint64_t address);

/* The same, while it follows calls to memcpy() and its like. */
const struct object *fields_follow(struct objects *objects, const struct tracerd_batch *batch,
				   const struct tracerd_record *access);

/* Its `whole` is the object to report it under. That may differ from the extent's. */
static inline const struct object *field_in(struct objects *objects, const struct extent *extent,
					    const struct tracerd_instruction *instruction,
					    uint64_t address)
{
	const struct object *object = extent->object;
	const struct field_hint *hint =
		&objects->field_hints[instruction->index % OBJECTS_BY_INSTRUCTION];

	if (object->detail == DETAIL_NONE)
		return object;
	if (G_LIKELY(hint->instruction == instruction && hint->object == object))
		return hint->field;
	return fields_work_out(objects, extent, instruction, address);
}

/* The same for a caller that asks of every access. What memcpy() touches then has a name too. */
static inline const struct object *field_of(struct objects *objects,
					    const struct tracerd_batch *batch,
					    const struct tracerd_record *access)
{
	if (G_UNLIKELY(access->instruction->branch | objects->threads_in_routines))
		return fields_follow(objects, batch, access);
	return field_in(objects, objects_of(objects, batch, access), access->instruction,
			access->address);
}
