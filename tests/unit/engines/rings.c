/* A target chooses the addresses that the worker is asked to read in its ring. */
#include "tests/unit/support.h"

#include "daemon/worker/engines/x86/translate/log/rings.h"

#define AREA_ADDRESS HOME_START
#define START (AREA_ADDRESS + RING_OFFSET + SEGMENT_MARGIN)

static uint8_t area[AREA_BYTES(MAX_SEGMENTS)];
static struct slots slots;
static struct ring ring = {
	.area = area, .area_address = AREA_ADDRESS, .slots = &slots, .segments = 4};

TEST(only_whole_words_of_the_current_segment_are_read)
{
	static const uint64_t outside[][2] = {
		{START - 8, START}, {START, START + SEGMENT_BYTES}, {START + 8, START},
		{START, START + 4}, {START, UINT64_MAX - 7},	    {0, START},
	};

	assert_ptr_equal(ring_words(&ring, START, START + 8), area + (START - AREA_ADDRESS));
	for (size_t i = 0; i < G_N_ELEMENTS(outside); i++)
		assert_null(ring_words(&ring, outside[i][0], outside[i][1]));
}

TEST(no_count_of_segments_leads_out_of_the_ring)
{
	uint64_t beyond = START + (uint64_t)AREA_BYTES(MAX_SEGMENTS);

	slots.produced = AREA_BYTES(MAX_SEGMENTS) / SEGMENT_BYTES;
	assert_null(ring_words(&ring, beyond, beyond));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_whole_words_of_the_current_segment_are_read),
		cmocka_unit_test(no_count_of_segments_leads_out_of_the_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
