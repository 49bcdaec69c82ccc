/* What each shape of operand touches, worked out from its definition. */
#include "tests/unit/proto/model.h"

struct extent {
	uint64_t address, size;
};

#define OPERAND(...) \
	(&(struct block_operand){.kind = TRACERD_READ, .offset = 0x10, .extra = 1, __VA_ARGS__})
#define VALUES(...) ((const uint64_t[]){0x1000, __VA_ARGS__})
#define EXTENTS(...) ((const struct extent[]){__VA_ARGS__, {0, 0}})
#define NOTHING (&(struct extent){0, 0})

/* Returns the last access. */
static struct tracerd_record check(const struct block_operand *operand, const uint64_t *values,
				   const struct extent *expected)
{
	struct tracerd_record found[INSTRUCTION_MAX_ACCESSES] = {0};
	size_t count = block_operand_expand(operand, values, found);
	size_t i = 0;

	for (; expected[i].size; i++) {
		assert_int_equal(found[i].kind, TRACERD_READ);
		assert_int_equal(found[i].address, expected[i].address);
		assert_int_equal(found[i].size, expected[i].size);
	}
	assert_int_equal(count, i);
	return found[count ? count - 1 : 0];
}

static void fixed_and_range(void **state)
{
	(void)state;
	check(OPERAND(.size = 8), VALUES(0), EXTENTS({0x1010, 8}));
	check(OPERAND(.size = 8, .base = BLOCK_NO_VALUE), VALUES(0), EXTENTS({0x10, 8}));
	check(OPERAND(.shape = SHAPE_RANGE), VALUES(832), EXTENTS({0x1010, 832}));
	check(OPERAND(.shape = SHAPE_RANGE), VALUES(0), NOTHING);
}

static void strings(void **state)
{
	const struct block_operand *operand = OPERAND(.shape = SHAPE_STRING, .size = 4);
	struct tracerd_record up = check(operand, VALUES(0x100c), EXTENTS({0x1010, 12}));
	struct tracerd_record down = check(operand, VALUES(0xff4), EXTENTS({0x1008, 12}));

	(void)state;
	check(operand, VALUES(0x1000), NOTHING);
	assert_int_equal(up.flags, 0);
	assert_int_equal(down.flags, TRACERD_RECORD_BACKWARD);
	assert_int_equal(down.element_size, 4);
}

static void masks(void **state)
{
	const struct block_operand *bytes =
		OPERAND(.shape = SHAPE_MASKED, .size = 1, .lanes = 64, .elements = 64);
	const struct block_operand *broadcast =
		OPERAND(.shape = SHAPE_MASKED, .size = 4, .lanes = 8, .elements = 2);
	const struct block_operand *packed = OPERAND(.shape = SHAPE_PACKED, .size = 8, .lanes = 4);

	(void)state;
	check(bytes, VALUES(UINT64_MAX), EXTENTS({0x1010, 64}));
	check(bytes, VALUES(0x800000000000003b), EXTENTS({0x1010, 2}, {0x1013, 3}, {0x104f, 1}));
	check(bytes, VALUES(0), NOTHING);
	check(broadcast, VALUES(0xa0), EXTENTS({0x1014, 4}));
	check(broadcast, VALUES(0x81), EXTENTS({0x1010, 8}));
	check(broadcast, VALUES(0x100), NOTHING);
	check(packed, VALUES(0xfa), EXTENTS({0x1010, 16}));
	check(packed, VALUES(0xf0), NOTHING);
}

static void gathers(void **state)
{
	const struct block_operand *narrow =
		OPERAND(.shape = SHAPE_GATHER, .size = 4, .lanes = 4, .scale = 4, .index_size = 4);
	const struct block_operand *wide =
		OPERAND(.shape = SHAPE_GATHER, .size = 8, .lanes = 2, .scale = 8, .index_size = 8);
	struct tracerd_record last =
		check(narrow, VALUES(0xfb, 0xffffffff00000002, 0x0000000700000005),
		      EXTENTS({0x1018, 4}, {0x100c, 4}, {0x102c, 4}));

	(void)state;
	assert_int_equal(last.flags, TRACERD_RECORD_LANE);
	assert_int_equal(last.lane, 3);
	check(wide, VALUES(3, -2, 1ULL << 32), EXTENTS({0x1000, 8}, {0x800001010, 8}));
	check(wide, VALUES(0, 1, 2), NOTHING);
}

static void bits(void **state)
{
	(void)state;
	check(OPERAND(.shape = SHAPE_BIT, .size = 8), VALUES(127), EXTENTS({0x1018, 8}));
	check(OPERAND(.shape = SHAPE_BIT, .size = 4), VALUES(0xffffffff), EXTENTS({0x100c, 4}));
	check(OPERAND(.shape = SHAPE_BIT, .size = 2), VALUES(0x70010), EXTENTS({0x1012, 2}));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fixed_and_range),
		cmocka_unit_test(strings),
		cmocka_unit_test(masks),
		cmocka_unit_test(gathers),
		cmocka_unit_test(bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
