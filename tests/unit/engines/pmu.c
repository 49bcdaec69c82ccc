/* Finding the precise events in imitations of /sys/bus/event_source/devices. */
#include "tests/unit/support.h"

#include "daemon/common/pmu.h"

#include <ftw.h>
#include <stdio.h>

/* The descriptions are those of arch/x86/events/intel/core.c. */
#define LOADS(cpu) (cpu "/events/mem-loads"), "event=0xcd,umask=0x1,ldlat=3\n"
#define SKYLAKE "cpu/type", "4\n", LOADS("cpu"), "cpu/events/mem-stores", "event=0xd0,umask=0x82\n"
#define GOLDEN_COVE(cpu)                                                                    \
	cpu "/type", "4\n", LOADS(cpu), cpu "/events/mem-stores", "event=0xcd,umask=0x2\n", \
		cpu "/events/mem-loads-aux", "event=0x03,umask=0x82\n"
#define GRACEMONT(cpu)                                                                  \
	cpu "/type", "10\n", cpu "/events/mem-loads", "event=0xd0,umask=0x5,ldlat=3\n", \
		cpu "/events/mem-stores", "event=0xd0,umask=0x6\n"

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	return remove(path);
}

/* files: a name and its text, again and again, then NULL. */
static struct pmu_choices find_among(const char *const *files)
{
	g_autofree char *devices = g_dir_make_tmp("tracerd-pmu-XXXXXX", NULL);

	for (; *files; files += 2) {
		g_autofree char *path = g_build_filename(devices, files[0], NULL);
		g_autofree char *directory = g_path_get_dirname(path);

		g_mkdir_with_parents(directory, 0700);
		assert_true(g_file_set_contents_full(path, files[1], -1, 0, 0600, NULL));
	}

	struct pmu_choices found = pmu_find(devices);

	nftw(devices, remove_entry, 8, FTW_DEPTH);
	return found;
}

#define FIND(...) find_among((const char *[]){__VA_ARGS__, NULL})

/* Each event as type:config:config1:config2:precise_ip:operations, where 2 is load and 4 store. */
static void assert_events(const struct pmu *pmu, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (const struct pmu_event *event = pmu->events; event < pmu->events + pmu->event_count;
	     event++)
		g_string_append_printf(text, "%u:%llx:%llu:%llu:%u:%u ", event->attr.type,
				       event->attr.config, event->attr.config1, event->attr.config2,
				       (unsigned)event->attr.precise_ip, event->operations);
	assert_string_equal(g_strchomp(text->str), expected);
}

TEST(intel_has_an_event_for_loads_and_one_for_stores)
{
	struct pmu_choices found = FIND(SKYLAKE);
	struct perf_event_attr other = found.best_first[1].events[0].attr;

	assert_int_equal(found.count, 2);
	assert_events(&found.best_first[0], "4:1cd:3:0:2:2 4:82d0:0:0:2:4");
	assert_events(&found.best_first[1], "4:81d0:0:0:2:2 4:82d0:0:0:2:4");
	assert_true(pmu_has_event(&found, &other));
	other.config++;
	assert_false(pmu_has_event(&found, &other));
}

TEST(timed_loads_follow_their_leader)
{
	struct pmu_choices found = FIND(GOLDEN_COVE("cpu"));

	assert_events(&found.best_first[0], "4:8203:0:0:0:0 4:1cd:3:0:2:2 4:2cd:0:0:2:4");
	assert_events(&found.best_first[1], "4:81d0:0:0:2:2 4:2cd:0:0:2:4");
}

TEST(a_hybrid_cpu_needs_events_for_every_kind_of_core)
{
	struct pmu_choices found = FIND(GOLDEN_COVE("cpu_core"), GRACEMONT("cpu_atom"));

	assert_events(&found.best_first[0],
		      "4:8203:0:0:0:0 4:1cd:3:0:2:2 4:2cd:0:0:2:4 10:5d0:3:0:2:2 10:6d0:0:0:2:4");
	assert_int_equal(FIND(GOLDEN_COVE("cpu_core"), "cpu_atom/type", "10\n").count, 0);
}

TEST(amd_needs_the_filter_that_hides_the_kernel)
{
	struct pmu_choices found = FIND("cpu/type", "4\n", "ibs_op/type", "11\n");

	assert_true(found.count == 0 && strstr(found.absence, "swfilt"));
	found = FIND("cpu/type", "4\n", "ibs_op/type", "11\n", "ibs_op/format/swfilt",
		     "config2:0\n");
	assert_int_equal(found.count, 1);
	assert_events(&found.best_first[0], "11:0:0:1:0:6");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intel_has_an_event_for_loads_and_one_for_stores),
		cmocka_unit_test(timed_loads_follow_their_leader),
		cmocka_unit_test(a_hybrid_cpu_needs_events_for_every_kind_of_core),
		cmocka_unit_test(amd_needs_the_filter_that_hides_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
