/* Finding the precise events in imitations of /sys/bus/event_source/devices. */
#include "tests/unit/support.h"

#include "daemon/common/pmu.h"

#include <ftw.h>
#include <stdio.h>

#define LOADS "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n"
#define STORES "cpu/events/mem-stores", "event=0xd0,umask=0x82\n"

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	return remove(path);
}

/* files: a name and its text, again and again, then NULL. */
static bool find_among(const char *const *files, struct pmu *pmu)
{
	g_autofree char *devices = g_dir_make_tmp("tracerd-pmu-XXXXXX", NULL);

	for (; *files; files += 2) {
		g_autofree char *path = g_build_filename(devices, files[0], NULL);
		g_autofree char *directory = g_path_get_dirname(path);

		g_mkdir_with_parents(directory, 0700);
		assert_true(g_file_set_contents_full(path, files[1], -1, 0, 0600, NULL));
	}

	bool found = pmu_find(devices, pmu);

	nftw(devices, remove_entry, 8, FTW_DEPTH);
	return found;
}

#define FIND(pmu, ...) find_among((const char *[]){__VA_ARGS__, NULL}, pmu)

TEST(intel_has_an_event_for_loads_and_one_for_stores)
{
	struct pmu pmu;

	assert_true(FIND(&pmu, "cpu/type", "4\n", LOADS, STORES));
	assert_int_equal(pmu.event_count, 2);
	assert_true(pmu.events[0].type == 4 && pmu.events[0].config == 0x1cd);
	assert_true(pmu.events[0].config1 == 3 && pmu.events[0].precise_ip == 2);
	assert_true(pmu.events[1].config == 0x82d0 && pmu.events[1].config1 == 0);

	struct perf_event_attr other = pmu.events[0];

	assert_true(pmu_has_event(&pmu, &other));
	other.config++;
	assert_false(pmu_has_event(&pmu, &other));
	assert_false(pmu_has_event(NULL, &other));
}

TEST(loads_that_need_a_group_give_way_to_plain_ones)
{
	struct pmu pmu;

	assert_true(FIND(&pmu, "cpu/type", "4\n", LOADS, STORES, "cpu/events/mem-loads-aux",
			 "event=0x03,umask=0x82\n"));
	assert_true(pmu.events[0].config == 0x81d0 && pmu.events[0].config1 == 0);
}

TEST(amd_needs_the_filter_that_hides_the_kernel)
{
	struct pmu pmu;

	assert_false(FIND(&pmu, "cpu/type", "4\n", "ibs_op/type", "11\n"));
	assert_true(FIND(&pmu, "ibs_op/type", "11\n", "ibs_op/format/swfilt", "config2:0\n"));
	assert_true(pmu.event_count == 1 && pmu.events[0].type == 11 && pmu.events[0].config2 == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intel_has_an_event_for_loads_and_one_for_stores),
		cmocka_unit_test(loads_that_need_a_group_give_way_to_plain_ones),
		cmocka_unit_test(amd_needs_the_filter_that_hides_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
