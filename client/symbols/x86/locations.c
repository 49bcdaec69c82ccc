#include "client/symbols/x86/locations.h"

#define NEAR_BYTES 64

struct location location_in(const struct pointee *pointee, int64_t offset, uint64_t stride)
{
	struct type *type = pointee->type;
	int64_t size = (int64_t)MIN(type->size, INT32_MAX);
	bool is_within = offset >= 0 && (offset < size || type->is_open_ended);
	bool is_in_step = size && stride % size == 0;
	struct location location = {pointee, .is_many = pointee_is_many(pointee, 0, 0)};

	if (!size)
		return location;
	/* Just past a structure lies the next one, or the rest of its block. */
	if (!is_within && !location.is_many && !stride)
		return offset >= 0 && offset < size + NEAR_BYTES && !pointee->is_direct
			       ? location
			       : (struct location){0};

	struct part part = type_part_at(type, is_within ? offset : (offset % size + size) % size);

	if (is_in_step || type->kind != TYPE_RECORD) {
		location.is_many |= stride && !pointee->is_direct;
		location.part = part;
	} else if (is_within && part.stride && stride % part.stride == 0) {
		location.part = part;
	}
	return location;
}

struct value placement_address(const struct machine *machine, const struct placement *placement)
{
	struct value base = placement->base == BASE_CALLER_SP
				    ? (struct value){.kind = VALUE_FRAME}
				    : machine->state.registers[placement->base];

	return value_add(base, CONSTANT_VALUE(placement->offset));
}

static bool holds_now(const struct machine *machine, const struct placement *placement,
		      enum place_kind kind)
{
	return placement->kind == kind &&
	       machine->pc - placement->start < placement->end - placement->start;
}

static struct location in_frame(const struct machine *machine, struct value address)
{
	FOR_EACH (const struct placement, placement, machine->routine->placements) {
		if (!holds_now(machine, placement, PLACE_MEMORY))
			continue;

		const struct pointee *variable = placement->variable;
		struct value start = placement_address(machine, placement);
		uint64_t within = (uint64_t)address.offset - start.offset;

		if (start.kind == address.kind && !start.stride &&
		    within < (placement->piece_size ?: placement->size))
			return location_in(variable, (int64_t)(placement->piece + within),
					   address.stride);
	}
	return (struct location){0};
}

const struct pointee *variable_pointed_from(const struct machine *machine, struct value address)
{
	FOR_EACH (const struct placement, placement, machine->routine->placements) {
		if (!holds_now(machine, placement, PLACE_POINTED) ||
		    !placement_is_borrowed(placement))
			continue;

		struct value word = placement_address(machine, placement);

		if (word.kind == address.kind && word.pointee == address.pointee &&
		    word.kind != VALUE_NUMBER && word.offset == address.offset && !word.stride)
			return placement->variable;
	}
	return NULL;
}

static bool is_known_by_type(const struct pointee *pointee)
{
	return pointee->type->kind == TYPE_RECORD && !pointee->is_list &&
	       !pointee->is_from_global && (!pointee->path || *pointee->path);
}

struct location location_of(const struct machine *machine, struct value address, bool as_type)
{
	const struct pointee *pointee = address.pointee;
	int64_t start = 0;

	if (value_is_in_frame(address))
		return in_frame(machine, address);
	if (address.kind == VALUE_GLOBAL)
		pointee = global_at(machine->module, address.offset, (uint64_t *)&start);
	else if (address.kind == VALUE_THREAD)
		pointee = thread_local_at(machine->module, address.offset, &start);
	else if (address.kind != VALUE_POINTER)
		pointee = NULL;
	else if (as_type && is_known_by_type(pointee))
		pointee = pointee_of_type(pointee->type);
	return pointee ? location_in(pointee, address.offset - start, address.stride)
		       : (struct location){0};
}

const struct pointee *location_follow(struct location location)
{
	struct type *type = location.part.type;

	return type && type->kind == TYPE_POINTER && !location.part.within
		       ? pointee_follow(location.pointee, location.is_many, location.part.suffix,
					type)
		       : NULL;
}
