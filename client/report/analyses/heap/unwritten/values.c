#include "client/report/analyses/heap/unwritten/values.h"

#include "client/common/bits.h"

#include <glib.h>

#define EACH_BYTE UINT64_C(0x0101010101010101)

uint64_t bits_of_bytes(uint64_t bytes)
{
	uint64_t chosen = (bytes & 0xff) * EACH_BYTE & UINT64_C(0x8040201008040201);

	return ((chosen + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE) * 0xff;
}

uint64_t bytes_of_bits(uint64_t bits)
{
	bits &= bits >> 4;
	bits &= bits >> 2;
	bits &= bits >> 1;
	return (bits & EACH_BYTE) * UINT64_C(0x0102040810204080) >> 56;
}

static bool is_vector(struct effect_place place)
{
	return place.type == AT_REGISTER && place.reg >= FIRST_VECTOR;
}

bool effect_is_by_byte(const struct effect *effect)
{
	return is_vector(effect->to) || is_vector(effect->a) || is_vector(effect->b);
}

static struct taint with_mask(struct taint taint, uint64_t mask)
{
	return (struct taint){mask, taint.origin, 0};
}

static struct taint either(struct taint a, struct taint b)
{
	return with_mask(a.mask ? a : b, a.mask | b.mask);
}

/* Whether no written bit can decide how it compares with this constant. */
static bool is_undecided(struct taint taint, unsigned size, uint64_t constant)
{
	uint64_t all = low_bits((size_t)8 * size), mask = taint.mask & all;

	return mask == all || (mask && taint.zeros >= size && !(constant & all & ~mask));
}

static struct outcome with_flags(struct taint result, unsigned size)
{
	return (struct outcome){result, with_mask(result, is_undecided(result, size, 0))};
}

static struct taint apply_and(const struct effect *effect, struct taint a, struct taint b)
{
	uint64_t constant = effect->constant & low_bits((size_t)8 * effect->a.size);

	if (effect->b.type != AT_CONSTANT)
		return (struct taint){a.mask & b.mask, a.origin,
				      a.mask == b.mask ? MAX(a.zeros, b.zeros) : 0};
	return (struct taint){a.mask & constant, a.origin,
			      constant & ~a.mask ? a.zeros : sizeof(uint64_t)};
}

static struct taint apply_shift(const struct effect *effect, struct taint a)
{
	unsigned bits = 8 * effect->a.size, count = effect->constant & (bits == 64 ? 63 : 31);
	uint8_t zeros = a.mask == low_bits(bits) || a.zeros >= effect->a.size ? effect->a.size : 0;

	if (effect->action == ACT_SHIFT_LEFT)
		return (struct taint){a.mask << count, a.origin, zeros};
	if (effect->action == ACT_SHIFT_RIGHT)
		return (struct taint){a.mask >> count, a.origin, zeros};
	return with_mask(a, (uint64_t)((int64_t)(a.mask << (64 - bits)) >> (64 - bits) >> count));
}

static struct taint apply_lanes(const struct effect *effect, struct taint sources)
{
	uint64_t lane = low_bits(effect->element), mask = 0;

	for (unsigned at = 0; at < effect->to.size; at += effect->element)
		mask |= (sources.mask >> at & lane) == lane ? lane << at : 0;
	return with_mask(sources, mask);
}

/* Its lowest byte stands for all of a number, which has at least four. */
static struct taint apply_scalar(struct taint a, struct taint b, unsigned size)
{
	struct taint source = (a.mask & 15) == 15 ? a : b;

	return with_mask(source, (source.mask & 15) == 15 ? low_bits(size) : 0);
}

static struct taint apply_copy(const struct effect *effect, struct taint a)
{
	if (!effect_is_by_byte(effect) &&
	    (a.mask == low_bits((size_t)8 * effect->a.size) || a.zeros >= effect->a.size))
		a.zeros = sizeof(uint64_t);
	return a;
}

static struct taint apply_compare(const struct effect *effect, struct taint a, struct taint b)
{
	uint64_t all = low_bits((size_t)8 * effect->a.size);

	if (effect->b.type == AT_CONSTANT)
		return with_mask(a, is_undecided(a, effect->a.size, effect->constant));
	return with_mask(a.mask == all ? a : b, a.mask == all || b.mask == all);
}

struct outcome taint_apply(const struct effect *effect, struct taint a, struct taint b,
			   struct taint flags)
{
	unsigned size = effect->a.size;

	switch (effect->action) {
	case ACT_COPY:
	case ACT_EXCHANGE:
		return (struct outcome){
			.result = apply_copy(effect, effect->action == ACT_COPY ? a : b)};
	case ACT_SIGN_EXTEND:
		return (struct outcome){
			.result = with_mask(a, a.mask >> (8 * size - 1)
						       ? a.mask | ~low_bits((size_t)8 * size)
						       : a.mask)};
	case ACT_SELECT:
		return (struct outcome){.result = flags.mask ? with_mask(flags, UINT64_MAX)
							     : with_mask(a, a.mask & b.mask)};
	case ACT_SET:
		return (struct outcome){.result = with_mask(flags, flags.mask ? UINT8_MAX : 0)};
	case ACT_ADD:
		return with_flags(either(a, b), size);
	case ACT_ADDRESS:
		return (struct outcome){
			.result = either(a, with_mask(b, b.mask * MAX(effect->constant, 1)))};
	case ACT_MULTIPLY:
		return (struct outcome){
			.result = with_mask(a.mask & 1 ? a : b,
					    a.mask == low_bits((size_t)8 * size) ||
							    b.mask == low_bits((size_t)8 * size)
						    ? UINT64_MAX
						    : 0)};
	case ACT_AND:
	case ACT_TEST:
		return with_flags(apply_and(effect, a, b), size);
	case ACT_OR:
		return with_flags(
			with_mask(a, a.mask & (effect->b.type == AT_CONSTANT ? ~effect->constant
									     : b.mask)),
			size);
	case ACT_COMPARE:
		return (struct outcome){.flags = apply_compare(effect, a, b)};
	case ACT_SHIFT_LEFT:
	case ACT_SHIFT_RIGHT:
	case ACT_SHIFT_SIGNED:
		return (struct outcome){.result = apply_shift(effect, a)};
	case ACT_LANES:
		return (struct outcome){.result = apply_lanes(effect, either(a, b))};
	case ACT_SCALAR:
		return (struct outcome){.result = apply_scalar(a, b, effect->element)};
	case ACT_COMPARE_SCALAR:
		return (struct outcome){.flags = apply_scalar(a, b, 1)};
	default:
		return (struct outcome){0};
	}
}
