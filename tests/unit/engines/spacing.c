/* The times of bursts, against the promise of --overhead. */
#include "daemon/worker/engines/x86/translate/spacing.h"

#include "tests/unit/random.h"

#include <stdbool.h>

#define START_US INT64_C(1800000000000000)
#define LENGTH_US 600e6

struct job {
	double overhead, burst_us, bytes;
	double background; /* its share of the time */
	int64_t start_us;
};

/* Returns the times. Wherever the run might end, it has cost no more than was allowed. */
static GArray *run(struct job job, struct costs *costs)
{
	GArray *times = g_array_new(false, false, sizeof(int64_t));

	*costs = (struct costs){.of_next_burst = job.burst_us, .busy_threads = 1};
	while (costs->elapsed < LENGTH_US) {
		int64_t now = job.start_us + (int64_t)costs->elapsed;
		int64_t next = spacing_next(costs, job.overhead, now);

		assert_true(next > now);
		g_array_append_val(times, next);
		costs->elapsed = (double)(next - job.start_us) + job.burst_us;
		costs->bursts += job.burst_us;
		costs->bytes += job.bytes;
		costs->background = job.background * costs->elapsed;

		double lost = costs->bursts + costs->background;

		assert_true(times->len < 10 ||
			    lost <= job.overhead * (costs->elapsed - lost) * 1.02);
	}
	return times;
}

static void most_of_what_is_allowed_is_used(G_GNUC_UNUSED void **state)
{
	for (int percent = 1; percent < 16; percent += 2) {
		struct job job = {percent / 100.0, 4000, .background = 0.002, START_US};
		struct costs costs;

		g_array_unref(run(job, &costs));

		double lost = costs.bursts + costs.background;

		assert_true(lost > 0.8 * job.overhead * (costs.elapsed - lost));
	}
}

static void a_trace_grows_by_100_megabytes_an_hour_at_a_thousandth(G_GNUC_UNUSED void **state)
{
	struct costs costs;

	g_array_unref(run((struct job){0.001, 4000, 1e6, .start_us = START_US}, &costs));
	assert_in_range(costs.bytes / costs.elapsed * 3600e6, 70e6, 100e6);
}

static void a_periodic_program_is_met_at_all_its_stages(G_GNUC_UNUSED void **state)
{
	struct costs costs;
	g_autoptr(GArray) times = run((struct job){0.03, 4000, .start_us = START_US}, &costs);

	for (int64_t period = 4096; period <= 1 << 20; period *= 2) {
		unsigned quarters[4] = {0};

		for (unsigned i = 0; i < times->len; i++)
			quarters[g_array_index(times, int64_t, i) % period * 4 / period]++;
		for (size_t i = 0; i < G_N_ELEMENTS(quarters); i++)
			assert_in_range(quarters[i], times->len * 0.21, times->len * 0.29);
	}
}

static void ranks_lose_their_time_together(G_GNUC_UNUSED void **state)
{
	struct costs costs;
	g_autoptr(GArray) many = run((struct job){0.03, 4000, .start_us = START_US}, &costs);
	g_autoptr(GArray) few = run((struct job){0.03, 6500, .start_us = START_US + 12345}, &costs);
	g_autoptr(GHashTable) taken = g_hash_table_new(g_int64_hash, g_int64_equal);
	unsigned shared = 0;

	for (unsigned i = 0; i < many->len; i++)
		g_hash_table_add(taken, &g_array_index(many, int64_t, i));
	for (unsigned i = 0; i < few->len; i++)
		shared += g_hash_table_contains(taken, &g_array_index(few, int64_t, i));
	assert_true(shared > 0.97 * few->len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(most_of_what_is_allowed_is_used),
		cmocka_unit_test(a_trace_grows_by_100_megabytes_an_hour_at_a_thousandth),
		cmocka_unit_test(a_periodic_program_is_met_at_all_its_stages),
		cmocka_unit_test(ranks_lose_their_time_together),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
