#include "tests/unit/support.h"

#include "daemon/common/perf_event.h"

#include <linux/hw_breakpoint.h>

#define CLOCK .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK
#define WATCH .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W, .bp_len = 8

TEST(every_event_is_disabled_and_blind_to_the_kernel)
{
	static const struct perf_event_attr wanted[] = {
		{CLOCK, .freq = 1, .sample_freq = 1000, .sample_type = PERF_SAMPLE_REGS_USER},
		{WATCH, .bp_addr = 0x1000, .sample_period = 1},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		struct perf_event_attr event;

		assert_true(perf_event_build(&wanted[i], &event, NULL));
		assert_true(event.disabled && event.exclude_kernel && event.exclude_hv);
		assert_int_equal(event.sample_period, wanted[i].sample_period);
		assert_int_equal(event.bp_addr, wanted[i].bp_addr);
	}
}

TEST(all_else_is_refused)
{
	static const struct perf_event_attr wanted[] = {
		{.type = PERF_TYPE_TRACEPOINT},
		{.type = PERF_TYPE_RAW},
		{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT},
		{CLOCK, .sigtrap = 1},
		{CLOCK, .inherit = 1},
		{CLOCK, .enable_on_exec = 1},
		{CLOCK, .ksymbol = 1},
		{CLOCK, .sample_type = PERF_SAMPLE_PHYS_ADDR},
		{CLOCK, .sample_type = PERF_SAMPLE_REGS_INTR},
		{CLOCK, .sample_type = PERF_SAMPLE_CALLCHAIN},
		{CLOCK, .freq = 1, .sample_freq = MAX_SAMPLE_FREQUENCY + 1},
		{CLOCK, .sample_period = 9999},
		{WATCH, .bp_addr = 0xffffffff81000000},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		struct perf_event_attr event;

		assert_false(perf_event_build(&wanted[i], &event, NULL));
	}
}

TEST(no_event_covers_every_task)
{
	const struct perf_event_attr event = {CLOCK, .size = sizeof(event), .exclude_kernel = 1};

	assert_int_equal(perf_event_open_thread(&(struct rights){0}, &event, -1, -1), -1);
	assert_int_equal(perf_event_open_thread(&(struct rights){0}, &event, 0, -1), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_is_disabled_and_blind_to_the_kernel),
		cmocka_unit_test(all_else_is_refused),
		cmocka_unit_test(no_event_covers_every_task),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
