/* Placements that arrive late, move and come in huge pages, on a machine with gaps in its ids. */
#include "client/report/analyses/numa/bindings.h"
#include "client/report/analyses/numa/pages.h"
#include "common/cleanup.h"
#include "tests/unit/random.h"

#include <linux/mempolicy.h>

#define PAGE UINT64_C(4096)
#define HUGE_PAGE (512 * PAGE)
#define BASE (1000 * HUGE_PAGE)
#define NONE TOPOLOGY_NO_NODE

/* Positions of the nodes 0, 2, 5 and 7. */
enum {
	FIRST,
	SECOND,
	NO_CPUS,
	NO_MEMORY,
	NODES
};

struct machine {
	struct topology *topology;
	struct numa_counts counts;
	struct pages pages;
	struct bindings bindings;
	struct scope *scope;
};

static int set_up(void **state)
{
	struct machine *machine = *state = g_new(struct machine, 1);
	g_autoptr(json_t) json = json_loads(
		"{\"nodes\": [{\"id\": 0, \"cpus\": \"0-11\"}, {\"id\": 2, \"cpus\": \"16-27\"},"
		"{\"id\": 5, \"distances\": [30, 14, 10, 30]},"
		"{\"id\": 7, \"cpus\": \"1023\", \"memory\": 0, \"distances\": [30, 12, 30, 10]}]}",
		0, NULL);

	machine->scope = scope_begin();
	machine->topology = topology_from_json(json, NULL);
	numa_counts_init(&machine->counts, machine->topology);
	pages_init(&machine->pages, &machine->counts, false, SMALL_PAGE_SHIFT);
	bindings_init(&machine->bindings, machine->topology);
	return 0;
}

static int tear_down(void **state)
{
	g_autofree struct machine *machine = *state;

	scope_end(machine->scope);
	topology_free(machine->topology);
	return 0;
}

/* Each node has one thread, of its number. */
static void touch(struct machine *machine, uint32_t node, bool pinned, uint64_t address, bool write,
		  uint64_t times)
{
	struct reference visit = {
		.thread = node, .cpu_node = node, .pinned_node = pinned ? node : NONE};

	while (times--)
		pages_touch(&machine->pages, 0, address, &visit,
			    (struct placing){.write = write, .pinned = pinned}, 1);
}

static void expect(struct machine *machine, struct numa_row expected)
{
	pages_finish(&machine->pages);

	struct numa_row total = numa_counts_total(&machine->counts);

	expected.at[NUMA_ACCESSES] = expected.at[NUMAPROF_NOT_ALLOCATED] =
		expected.at[NUMA_LOCAL] + expected.at[NUMA_REMOTE] + expected.at[NUMA_UNKNOWN];
	for (size_t i = 0; i < NUMA_COUNTERS; i++)
		assert_int_equal(total.at[i], expected.at[i]);
}

static void sorts_accesses_as_numaprof_does(void **state)
{
	struct machine *machine = *state;

	touch(machine, FIRST, true, BASE, true, 1 + 2);
	touch(machine, SECOND, true, BASE, false, 3);
	touch(machine, SECOND, false, BASE, false, 5);
	touch(machine, FIRST, false, BASE + PAGE, true, 1 + 7);
	touch(machine, FIRST, true, BASE + PAGE, false, 11);
	pages_place(&machine->pages, 0, BASE, 2 * PAGE, FIRST, PAGE, true);
	pages_place(&machine->pages, 0, BASE + 2 * PAGE, PAGE, NO_CPUS, PAGE, true);
	touch(machine, SECOND, true, BASE + 2 * PAGE, true, 13);
	touch(machine, FIRST, true, BASE + 2 * PAGE, true, 17);
	touch(machine, FIRST, true, BASE + 3 * PAGE, false, 19);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 3 + 8 + 11,
				[NUMA_REMOTE] = 3 + 5 + 13 + 17,
				[NUMA_UNKNOWN] = 19,
				[NUMAPROF_FIRST_TOUCH] = 1,
				[NUMAPROF_UNPINNED_FIRST_TOUCH] = 1,
				[NUMAPROF_LOCAL] = 2,
				[NUMAPROF_REMOTE] = 3,
				[NUMAPROF_UNPINNED_THREAD] = 5,
				[NUMAPROF_UNPINNED_BOTH] = 7,
				[NUMAPROF_UNPINNED_PAGE] = 11,
				[NUMAPROF_LOCAL_CPULESS] = 13,
				[NUMAPROF_REMOTE_CPULESS] = 17,
			}});
	assert_int_equal(machine->counts.matrix[SECOND * (NODES + 1) + FIRST], 3 + 5);
	assert_int_equal(machine->counts.matrix[FIRST * (NODES + 1) + NODES], 19);
}

static void follows_migration_remapping_and_reuse(void **state)
{
	struct machine *machine = *state;

	pages_place(&machine->pages, 0, BASE, PAGE, FIRST, 0, true);
	touch(machine, FIRST, true, BASE, true, 2);
	assert_int_equal(pages_place(&machine->pages, 0, BASE, PAGE, SECOND, 0, true), 1);
	touch(machine, FIRST, true, BASE, true, 3);
	pages_move(&machine->pages, 0, BASE, PAGE, 2 * BASE);
	touch(machine, FIRST, true, 2 * BASE, true, 5);
	touch(machine, FIRST, true, BASE, false, 7);
	pages_drop(&machine->pages, 0, 0, UINT64_C(1) << 56);
	touch(machine, FIRST, true, 2 * BASE, true, 1);
	assert_int_equal(pages_place(&machine->pages, 0, BASE, PAGE, FIRST, 0, true), 0);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 2,
				[NUMA_REMOTE] = 3 + 5,
				[NUMA_UNKNOWN] = 7 + 1,
				[NUMAPROF_FIRST_TOUCH] = 1,
				[NUMAPROF_LOCAL] = 2,
				[NUMAPROF_REMOTE] = 3 + 5,
			}});
}

static void a_huge_page_seen_before_its_write_has_one_first_touch(void **state)
{
	struct machine *machine = *state;

	pages_place(&machine->pages, 0, BASE, HUGE_PAGE, SECOND, HUGE_PAGE, false);
	touch(machine, SECOND, true, BASE + 7 * PAGE, true, 1);
	touch(machine, SECOND, true, BASE, true, 2);
	touch(machine, FIRST, true, BASE + 511 * PAGE, true, 3);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 1 + 2,
				[NUMA_REMOTE] = 3,
				[NUMAPROF_FIRST_TOUCH] = 512,
				[NUMAPROF_LOCAL] = 2,
				[NUMAPROF_REMOTE] = 3,
			}});
}

static void a_huge_page_has_one_first_touch(void **state)
{
	struct machine *machine = *state;

	touch(machine, SECOND, true, BASE + 300 * PAGE, true, 1);
	touch(machine, FIRST, false, BASE, true, 1);
	pages_place(&machine->pages, 0, BASE, HUGE_PAGE, SECOND, HUGE_PAGE, true);
	touch(machine, FIRST, true, BASE + 511 * PAGE, true, 1);
	assert_int_equal(machine->pages.huge, 512);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 1,
				[NUMA_REMOTE] = 2,
				[NUMAPROF_FIRST_TOUCH] = 512,
				[NUMAPROF_UNPINNED_THREAD] = 1,
				[NUMAPROF_REMOTE] = 1,
			}});
}

static void a_page_seen_before_its_first_write_keeps_its_first_touch(void **state)
{
	struct machine *machine = *state;

	pages_place(&machine->pages, 0, BASE, 2 * PAGE, FIRST, 0, false);
	touch(machine, FIRST, true, BASE, true, 1 + 2);
	/* A thread on another node cannot have placed it. */
	touch(machine, SECOND, true, BASE + PAGE, true, 1);
	touch(machine, FIRST, true, BASE + PAGE, true, 1);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 4,
				[NUMA_REMOTE] = 1,
				[NUMAPROF_FIRST_TOUCH] = 1,
				[NUMAPROF_LOCAL] = 3,
				[NUMAPROF_REMOTE] = 1,
			}});
}

static void a_replay_places_by_the_first_write(void **state)
{
	struct machine *machine = *state;

	machine->pages.replay = true;
	touch(machine, FIRST, true, BASE, false, 1);
	touch(machine, NO_MEMORY, true, BASE, true, 1);
	touch(machine, SECOND, true, BASE, true, 5);
	assert_int_equal(machine->pages.by_node[SECOND].now, 1);
	expect(machine, (struct numa_row){{
				[NUMA_LOCAL] = 1 + 5,
				[NUMA_REMOTE] = 1,
				[NUMAPROF_FIRST_TOUCH] = 1,
				[NUMAPROF_LOCAL] = 1 + 5,
			}});
}

static struct binding *deliver(struct machine *machine, uint32_t thread, enum tracerd_kind kind,
			       struct tracerd_event event)
{
	struct tracerd_batch batch = {.thread = thread, .tid = 100 + thread};

	bindings_follow(&machine->bindings, &batch,
			&(struct tracerd_record){.kind = kind, .event = &event});
	return bindings_of(&machine->bindings, &batch);
}

static void affinity_pins_within_one_node(void **state)
{
	struct machine *machine = *state;
	uint64_t cpus[16] = {1 << 11 | 1 << 12};
	struct tracerd_event own = {{100}, cpus, sizeof(cpus)}, other = {{101}, cpus, sizeof(cpus)};

	assert_int_equal(deliver(*state, 0, TRACERD_AFFINITY, own)->pinned_node, FIRST);
	cpus[15] = UINT64_C(1) << 63;
	assert_int_equal(deliver(*state, 0, TRACERD_AFFINITY, own)->pinned_node, NONE);
	cpus[0] = 0;
	deliver(*state, 1, TRACERD_AFFINITY, other);
	assert_int_equal(deliver(*state, 1, TRACERD_AFFINITY, own)->pinned_node, NO_MEMORY);
	assert_int_equal(bindings_of(&machine->bindings, &(struct tracerd_batch){0})->pinned_node,
			 NO_MEMORY);
}

static void a_range_overrides_the_inherited_policy(void **state)
{
	struct machine *machine = *state;
	struct tracerd_batch child = {.thread = 1};

	deliver(machine, 0, TRACERD_MEMORY_POLICY,
		(struct tracerd_event){.fields = {MPOL_BIND | MPOL_F_STATIC_NODES}});
	deliver(machine, 1, TRACERD_THREAD_START, (struct tracerd_event){.fields = {100}});
	deliver(machine, 0, TRACERD_MEMORY_POLICY,
		(struct tracerd_event){.fields = {MPOL_INTERLEAVE, BASE, 3 * PAGE}});
	bindings_unmap(&machine->bindings, 0, BASE + PAGE, PAGE);
	for (uint64_t page = 0; page < 4; page++)
		assert_int_equal(bindings_policy(&machine->bindings, &child, BASE + page * PAGE),
				 page % 2 ? MPOL_BIND : MPOL_INTERLEAVE);
}

#define ON_MACHINE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_MACHINE(sorts_accesses_as_numaprof_does),
		ON_MACHINE(follows_migration_remapping_and_reuse),
		ON_MACHINE(a_huge_page_has_one_first_touch),
		ON_MACHINE(a_huge_page_seen_before_its_write_has_one_first_touch),
		ON_MACHINE(a_page_seen_before_its_first_write_keeps_its_first_touch),
		ON_MACHINE(a_replay_places_by_the_first_write),
		ON_MACHINE(affinity_pins_within_one_node),
		ON_MACHINE(a_range_overrides_the_inherited_policy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
