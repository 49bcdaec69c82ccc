/* Names what to change. */
#include "client/report/analyses/numa/numa.h"
#include "client/report/framework/prices.h"

#define MAX_OBJECT_FINDINGS 5
/* An object matters with this share of all that reaches memory, if this much of its own is remote.
 */
#define NOTABLE_SHARE 0.01
#define REMOTE_SHARE 0.2
/* Each node fetches a small table once. */
#define LEAST_REMOTE_LINES 1024
/* With this share, one thread or node stands for all. */
#define MOST 0.8

struct candidate {
	uint32_t object;
	uint64_t remote, known;
};

struct spread {
	uint32_t users;	     /* nodes whose threads make a real part of the accesses */
	uint32_t user, home; /* that makes most of them, and whose pages take most */
	uint64_t home_accesses;
};

static struct spread spread_of(struct numa *numa, const struct candidate *candidate)
{
	uint32_t nodes = numa->topology->node_count;
	struct spread spread = {0};
	uint64_t most = 0;

	for (uint32_t i = 0; i < nodes; i++) {
		const struct object_node *node =
			DENSE_AT(&numa->counts.object_nodes, struct object_node,
				 candidate->object * nodes + i);

		spread.users += node->from * nodes * 10 >= candidate->known;
		if (node->from > most) {
			most = node->from;
			spread.user = i;
		}
		if (node->to > spread.home_accesses) {
			spread.home_accesses = node->to;
			spread.home = i;
		}
	}
	return spread;
}

/* The busiest first touch of the thread that placed most of the object; NULL if none did. */
static const struct first_touch *sole_toucher(struct numa *numa, uint32_t object)
{
	g_autofree uint64_t *pages =
		memory_zeroed(numa->trace->program->thread_count, sizeof(uint64_t), "the threads");
	const struct first_touch *best = NULL;
	uint64_t all = 0;

	FOR_EACH_ROW (const struct first_touch, touch, &numa->counts.first_touches) {

		if (touch->object == object) {
			pages[touch->thread] += touch->pages;
			all += touch->pages;
		}
	}
	FOR_EACH_ROW (const struct first_touch, touch, &numa->counts.first_touches) {

		if (touch->object == object && share_of(pages[touch->thread], all) >= MOST &&
		    (!best || touch->pages > best->pages))
			best = touch;
	}
	return best;
}

static char *describe_users(const struct topology *topology, struct spread spread)
{
	uint32_t with_cpus = 0;

	for (uint32_t i = 0; i < topology->node_count; i++)
		with_cpus += topology->nodes[i].cpus->len > 0;
	if (spread.users == 1)
		return g_strdup_printf("node %u", topology->nodes[spread.user].id);
	return g_strdup_printf("%s%u nodes", spread.users == with_cpus ? "all " : "", spread.users);
}

static void find_in_object(struct numa *numa, json_t *result, const struct candidate *candidate)
{
	struct objects *objects = numa->trace->objects;
	const struct object *object = objects_get(objects, candidate->object);
	const struct first_touch *touch = sole_toucher(numa, candidate->object);
	struct spread spread = spread_of(numa, candidate);
	g_autofree char *users = describe_users(numa->topology, spread);
	const char *name = object_name(objects, object);
	struct advice advice = {name, .cycles = candidate->remote * PRICE_REMOTE};
	g_autofree char *figures = g_strdup_printf(
		"%.0f%% of its %s accesses to memory are remote",
		100 * share_of(candidate->remote, candidate->known), count_text(candidate->known));
	g_autofree char *evidence = NULL;
	g_autoptr(json_t) where = NULL;

	if (touch && share_of(spread.home_accesses, candidate->known) >= MOST) {
		const struct place *place =
			place_of(numa->trace->program,
				 *DENSE_AT(&numa->instructions, const void *, touch->instruction));

		where = place_to_json(place);
		evidence =
			g_strdup_printf("is first touched by one thread (T%u) at %s in %s, lies on "
					"node %u, and is then used from %s: %s.",
					touch->thread, place->location, place->function,
					numa->topology->nodes[spread.home].id, users, figures);
		advice.change = spread.users > 1 ? "Initialise it in parallel, split as it is "
						   "used, or interleave it."
						 : "Initialise it in the thread that uses it.";
		advice.saving = MIN(*DENSE_AT(&numa->movable, uint64_t, candidate->object),
				    candidate->remote) *
				PRICE_REMOTE;
	} else {
		evidence = g_strdup_printf("is used from %s, and %s.", users, figures);
		advice.change = "Let each thread work on the part that lies on its node.";
	}
	add_finding(result, where ? "serial_first_touch" : "remote_object", true, where, "%s %s %s",
		    name, evidence, advice.change);
	advice.evidence = program_string(numa->trace->program, "It %s", evidence);
	add_advice(result, &advice);
}

static void find_in_objects(struct numa *numa, json_t *result)
{
	const struct numa_row *rows = numa->counts.by_object.items;
	uint64_t all =
		json_count_at(result, "memory.local") + json_count_at(result, "memory.remote");
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct candidate));

	for (uint32_t i = 0; i < numa->counts.by_object.count; i++) {
		struct candidate candidate = {i, rows[i].at[NUMA_MEMORY_REMOTE],
					      rows[i].at[NUMA_MEMORY_REMOTE] +
						      rows[i].at[NUMA_MEMORY_LOCAL]};

		if (share_of(candidate.remote, candidate.known) >= REMOTE_SHARE &&
		    objects_get(numa->trace->objects, i)->kind != OBJECT_STACK &&
		    share_of(candidate.known, all) >= NOTABLE_SHARE &&
		    (candidate.remote >= LEAST_REMOTE_LINES || !numa->trace->exact))
			g_array_append_val(candidates, candidate);
	}
	RANK_BY(candidates, struct candidate, remote);
	for (size_t i = 0; i < MIN(candidates->len, MAX_OBJECT_FINDINGS); i++)
		find_in_object(numa, result, &g_array_index(candidates, struct candidate, i));
}

static void find_unpinned(json_t *result)
{
	const json_t *threads = json_at(result, "threads");
	size_t unpinned = 0;

	FOR_EACH_JSON (thread, threads)
		unpinned += json_is_null(json_at(thread, "node")) &&
			    json_array_size(json_at(thread, "affinity"));
	if (unpinned)
		add_finding(result, "unpinned_threads", true, NULL,
			    "%zu of %zu threads may run on more than one node, and so leave their "
			    "pages behind. Pin them, with OMP_PROC_BIND or numactl.",
			    unpinned, json_array_size(threads));
}

void numa_find(struct numa *numa, json_t *result)
{
	uint64_t accesses = json_count_at(result, "accesses");

	if (numa->topology->node_count == 1) {
		add_finding(result, "one_node", false, NULL,
			    "The machine has one NUMA node, so every access is local. To predict a "
			    "server, replay the trace with an option such as --topology 4x12.");
		return;
	}
	find_in_objects(numa, result);
	find_unpinned(result);
	add_finding(result, "locality", false, NULL,
		    "%s %u nodes, %.1f%% of accesses are local, %.1f%% remote and %.1f%% unknown.",
		    numa->pages.replay ? "Replayed by first touch on" : "On",
		    numa->topology->node_count,
		    100 * share_of(json_count_at(result, "local"), accesses),
		    100 * share_of(json_count_at(result, "remote"), accesses),
		    100 * share_of(json_count_at(result, "unknown"), accesses));
	if (json_count_at(result, "memory.remote"))
		add_finding(result, "memory", false, NULL,
			    "Of the accesses that miss the caches and whose node is known, %.1f%% "
			    "are remote.",
			    100 * share_of(json_count_at(result, "memory.remote"),
					   json_count_at(result, "memory.remote") +
						   json_count_at(result, "memory.local")));
	if (numa->migrated)
		add_finding(result, "migration", false, NULL,
			    "%s of pages moved between nodes during the trace.",
			    size_text(numa->migrated << SMALL_PAGE_SHIFT));
}
