/* Reuse distances against a stack that is searched from the top. */
#include "client/report/analyses/reuse/distances.h"
#include "tests/unit/random.h"

static uint64_t slow_touch(GArray *stack, uint64_t key)
{
	uint64_t distance = DISTANCE_COLD;

	for (size_t i = stack->len; i-- && distance == DISTANCE_COLD;) {
		if (g_array_index(stack, uint64_t, i) == key) {
			distance = stack->len - 1 - i;
			g_array_remove_index(stack, i);
		}
	}
	g_array_append_val(stack, key);
	return distance;
}

static uint64_t distinct(const uint32_t *keys, size_t count, uint32_t limit)
{
	bool *seen = g_new0(bool, limit);
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		total += !seen[keys[i]];
		seen[keys[i]] = true;
	}
	g_free(seen);
	return total;
}

/* Long enough for the stamps to be renumbered several times. */
static void agrees_on_random_traces(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	static const uint32_t sizes[] = {1, 3, 63, 64, 65, 127, 1000, 6000};

	for (size_t seed = 0; seed < G_N_ELEMENTS(sizes); seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(GArray) stack = g_array_new(false, false, sizeof(uint64_t));
		size_t count = 200000 + below(random, 100000);
		uint32_t *keys = g_new0(uint32_t, count);
		struct distances *distances = distances_new(2);

		for (size_t i = 0; i < count; i++) {
			keys[i] = skewed(random, sizes[seed]);
			assert_int_equal(distances_touch(distances, keys[i] % 3, keys[i] / 3 * 37),
					 slow_touch(stack, keys[i]));
		}
		assert_int_equal(distances->lines, stack->len);

		const struct working_set *scale = &distances->scales[distances->finest];
		size_t interval = (size_t)1 << distances->finest;

		assert_int_equal(scale->count, count / interval);
		assert_true(scale->count >= DISTANCES_MAX_POINTS / 2);
		for (size_t i = 0; i < scale->count; i++)
			assert_int_equal(scale->points[i],
					 distinct(keys + i * interval, interval, sizes[seed]));
		assert_int_equal(scale->open, distinct(keys + scale->count * interval,
						       count % interval, sizes[seed]));
		g_free(keys);
	}
}

static void a_sweep_is_reused_at_its_length(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	const uint64_t lines = 300007;
	struct distances *distances = distances_new(10);

	for (uint64_t i = 0; i < 9 * lines; i++)
		assert_int_equal(distances_touch(distances, 0, i % lines),
				 i < lines ? DISTANCE_COLD : lines - 1);
	assert_int_equal(*DENSE_AT(&distances->histogram, uint64_t, lines - 1), 8 * lines);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_random_traces),
		cmocka_unit_test(a_sweep_is_reused_at_its_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
