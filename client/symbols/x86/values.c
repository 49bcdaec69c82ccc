#include "client/symbols/x86/values.h"

/* A wider mask finds the header of a pool or a page, which is another object. */
#define WIDEST_ALIGNMENT 128

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static uint64_t magnitude(uint64_t number)
{
	return (int64_t)number < 0 ? -number : number;
}

static bool is_constant(struct value value)
{
	return value.kind == VALUE_NUMBER && !value.stride;
}

bool values_are_equal(struct value a, struct value b)
{
	return a.pointee == b.pointee && a.offset == b.offset && a.stride == b.stride &&
	       a.kind == b.kind && a.argument == b.argument && a.is_sought == b.is_sought;
}

struct value value_add(struct value a, struct value b)
{
	bool keeps_first = a.kind == VALUE_DIFFERENCE || is_constant(b) ||
			   (a.kind != VALUE_NUMBER && b.kind != VALUE_DIFFERENCE);
	struct value sum = keeps_first ? a : b, other = keeps_first ? b : a;

	if (other.kind != VALUE_NUMBER) {
		if (sum.kind != VALUE_DIFFERENCE || !sum.pointee || other.kind == VALUE_DIFFERENCE)
			return UNKNOWN_VALUE;
		sum.kind = VALUE_POINTER;
	}
	sum.offset = (int64_t)((uint64_t)a.offset + b.offset);
	sum.stride = common_divisor(a.stride, b.stride);
	if (!is_constant(other)) {
		sum.argument = 0;
		sum.is_sought = false;
	}
	return sum;
}

struct value value_subtract(struct value a, struct value b)
{
	struct value negated = {.offset = (int64_t) - (uint64_t)b.offset, .stride = b.stride};

	if (b.kind == VALUE_NUMBER)
		return value_add(a, negated);

	struct value rest =
		value_add((struct value){.offset = a.offset, .stride = a.stride}, negated);

	if (a.kind == VALUE_POINTER && b.kind == VALUE_POINTER && a.pointee == b.pointee) {
		rest.stride = common_divisor(rest.stride, a.pointee->type->size ?: 1);
	} else {
		rest.kind = VALUE_DIFFERENCE;
		rest.pointee = a.kind == VALUE_POINTER ? a.pointee : NULL;
	}
	return rest;
}

struct value value_multiply(struct value a, struct value b)
{
	if (a.kind != VALUE_NUMBER)
		a = UNKNOWN_VALUE;
	if (b.kind != VALUE_NUMBER)
		b = UNKNOWN_VALUE;
	if (MAX(MAX(a.stride, b.stride), MAX(magnitude(a.offset), magnitude(b.offset))) > INT32_MAX)
		return UNKNOWN_VALUE;
	return (struct value){
		.offset = a.offset * b.offset,
		.stride = common_divisor(a.stride * b.stride,
					 common_divisor(a.stride * magnitude(b.offset),
							b.stride * magnitude(a.offset)))};
}

struct value value_mask(struct value a, int64_t mask)
{
	uint64_t lowest = mask & -(uint64_t)mask;

	if (a.kind == VALUE_POINTER && mask < 0 && mask >= -WIDEST_ALIGNMENT)
		return (struct value){a.pointee, .stride = 1, VALUE_POINTER};
	return (struct value){.stride = MIN(lowest, INT32_MAX + UINT64_C(1))};
}

struct value value_narrow(struct value a)
{
	return a.kind == VALUE_NUMBER
		       ? (struct value){.offset = (int32_t)a.offset, .stride = a.stride}
		       : UNKNOWN_VALUE;
}

static bool is_new_memory(struct value value)
{
	return !value.pointee->path && !value.pointee->type->size;
}

struct value value_merge(struct value a, struct value b)
{
	/* Nothing is reached through a null pointer. */
	if (is_constant(a) && !a.offset && (b.kind != VALUE_NUMBER || b.is_sought))
		return b;
	if (is_constant(b) && !b.offset && (a.kind != VALUE_NUMBER || a.is_sought))
		return a;

	bool is_sought = a.is_sought || b.is_sought, is_level = a.offset == b.offset;
	struct value both = {a.pointee,
			     a.offset,
			     common_divisor(common_divisor(a.stride, b.stride),
					    magnitude((uint64_t)a.offset - b.offset)),
			     a.kind,
			     is_level && a.argument == b.argument ? a.argument : 0,
			     is_level && is_sought};

	/* Two addresses in the file or the frame may be those of two variables. */
	if (a.kind == b.kind && a.pointee == b.pointee &&
	    (a.kind <= VALUE_POINTER || a.kind == VALUE_DIFFERENCE || is_level ||
	     magnitude((uint64_t)a.offset - b.offset) <= WIDEST_ALIGNMENT))
		return both;
	if (a.kind == VALUE_DIFFERENCE || b.kind == VALUE_DIFFERENCE)
		return (struct value){.stride = 1, VALUE_DIFFERENCE};
	/* A pointer that is sometimes replaced by a new block keeps its name. */
	if (a.kind == VALUE_POINTER && b.kind == VALUE_POINTER &&
	    (is_new_memory(a) || is_new_memory(b))) {
		both.pointee = is_new_memory(a) ? b.pointee : a.pointee;
		return both;
	}
	if (a.kind == VALUE_POINTER && b.kind == VALUE_POINTER &&
	    types_are_same(a.pointee->type, b.pointee->type)) {
		both.pointee = pointee_of_type(a.pointee->type);
		return both;
	}
	return (struct value){
		.offset = both.is_sought ? a.offset : 0, 1, .is_sought = both.is_sought};
}

static bool says_more(const struct pointee *declared, struct value value)
{
	const struct type *own = value.pointee->type, *other = declared->type;

	if (types_are_same(own, other))
		return !value.pointee->path && declared->path;
	if (type_is_vague(other))
		return false;
	/* A cast to a derived class, and not a pointer to a member. */
	return type_is_vague(own) || (other->kind == TYPE_RECORD && other->size > own->size);
}

struct value value_declare(struct value value, const struct pointee *pointee, int64_t offset)
{
	if (value.kind == VALUE_POINTER && !says_more(pointee, value)) {
		/* Where the arithmetic was too much for us. */
		if (types_are_same(value.pointee->type, pointee->type) && pointee->type->size &&
		    value.stride % pointee->type->size)
			return (struct value){value.pointee, offset, pointee->type->size,
					      .kind = VALUE_POINTER};
		return value;
	}
	if (value.kind != VALUE_NUMBER && value.kind != VALUE_POINTER &&
	    value.kind != VALUE_DIFFERENCE)
		return value;

	bool is_level = value.offset == offset;

	return (struct value){pointee,
			      offset,
			      0,
			      VALUE_POINTER,
			      is_level ? value.argument : 0,
			      is_level && value.is_sought};
}
