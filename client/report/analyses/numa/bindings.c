#include "client/report/analyses/numa/bindings.h"

#include "client/model/events.h"

#include <linux/mempolicy.h>

/* A runtime that pins on every parallel region must not make the report endless. */
#define LOG_LIMIT 32
#define POLICY_WEIGHTED_INTERLEAVE 6 /* since Linux 6.9 */

static const char *const policy_words[] = {
	"default",	  "preferred",		 "bind", "interleave", "local",
	"preferred_many", "weighted_interleave",
};

bool policy_pins(uint32_t policy)
{
	return policy != MPOL_DEFAULT && policy != MPOL_LOCAL;
}

bool policy_interleaves(uint32_t policy)
{
	return policy == MPOL_INTERLEAVE || policy == POLICY_WEIGHTED_INTERLEAVE;
}

void bindings_init(struct bindings *bindings, const struct topology *topology)
{
	*bindings = (struct bindings){topology, .by_tid = SCOPE_MAP()};
}

/* Past the limit the last entry is replaced, so the log always ends with what holds now. */
static void append_to_log(json_t *log, json_t *entry, uint64_t time)
{
	json_set_count(entry, "time_ns", time);
	json_array_remove(log, LOG_LIMIT - 1);
	json_array_append_new(log, entry);
}

static void set_affinity(struct bindings *bindings, struct binding *binding, const GArray *cpus,
			 uint64_t time)
{
	g_autofree char *list = id_list_format(cpus);
	json_t *log = binding->affinity_log;
	bool spread = false;

	binding->pinned_node = TOPOLOGY_NO_NODE;
	for (size_t i = 0; i < cpus->len; i++) {
		uint32_t node =
			topology_node_of_cpu(bindings->topology, g_array_index(cpus, uint32_t, i));

		if (node == TOPOLOGY_NO_NODE)
			continue;
		spread |= binding->pinned_node != TOPOLOGY_NO_NODE && binding->pinned_node != node;
		binding->pinned_node = node;
	}
	if (spread)
		binding->pinned_node = TOPOLOGY_NO_NODE;
	if (!g_str_equal(list, json_text_at(json_array_get(log, json_array_size(log) - 1), "cpus")))
		append_to_log(log, json_pack("{s:s}", "cpus", list), time);
}

struct binding *bindings_of(struct bindings *bindings, const struct tracerd_batch *batch)
{
	struct binding *binding = DENSE_AT(&bindings->by_thread, struct binding, batch->thread);

	if (binding->started)
		return binding;
	*binding = (struct binding){
		.started = true,
		.pinned_node = bindings->topology->node_count == 1 ? 0 : TOPOLOGY_NO_NODE,
		.affinity_log = OWNED(json_array(), json_decref),
		.policy_log = OWNED(json_array(), json_decref),
	};
	g_hash_table_insert(bindings->by_tid, KEY(batch->tid), KEY(batch->thread + 1));
	return binding;
}

static struct binding *find_tid(struct bindings *bindings, uint32_t tid)
{
	uint32_t thread = GPOINTER_TO_UINT(g_hash_table_lookup(bindings->by_tid, KEY(tid)));

	return thread ? DENSE_AT(&bindings->by_thread, struct binding, thread - 1) : NULL;
}

static GTree *ranges_of(struct bindings *bindings, uint32_t space)
{
	GTree **ranges = DENSE_AT(&bindings->ranges, GTree *, space);

	return *ranges ?: (*ranges = address_tree_new(g_free));
}

void bindings_unmap(struct bindings *bindings, uint32_t space, uint64_t start, uint64_t length)
{
	ranges_set(ranges_of(bindings, space), (struct range){start, start + length, NULL});
}

static void set_policy(struct bindings *bindings, const struct tracerd_batch *batch,
		       const struct tracerd_event *event)
{
	struct binding *binding = bindings_of(bindings, batch);
	uint32_t policy = event->fields[0] & ~(uint64_t)MPOL_MODE_FLAGS;
	uint64_t start = event->fields[1], length = event->fields[2];
	g_autoptr(GArray) nodes = event_bitmap(event);
	g_autofree char *list = id_list_format(nodes);
	json_t *entry =
		json_pack("{s:s s:s}", "mode",
			  policy < G_N_ELEMENTS(policy_words) ? policy_words[policy] : "other",
			  "nodes", list);

	if (length) {
		json_object_set_new(entry, "address", json_address(start));
		json_set_count(entry, "size", length);
		/* MPOL_DEFAULT is 0, and so leaves a hole. */
		ranges_set(ranges_of(bindings, batch->space),
			   (struct range){start, start + length, KEY(policy)});
	} else {
		binding->policy = policy;
	}
	append_to_log(binding->policy_log, entry, batch->time);
}

void bindings_follow(struct bindings *bindings, const struct tracerd_batch *batch,
		     const struct tracerd_record *record)
{
	struct binding *own = bindings_of(bindings, batch);
	uint32_t tid = record->event->fields[0];

	if (record->kind == TRACERD_THREAD_START && find_tid(bindings, tid)) {
		own->policy = find_tid(bindings, tid)->policy;
	} else if (record->kind == TRACERD_MEMORY_POLICY) {
		set_policy(bindings, batch, record->event);
	} else if (record->kind == TRACERD_AFFINITY) {
		g_autoptr(GArray) cpus = event_bitmap(record->event);
		struct binding *binding = find_tid(bindings, tid);

		if (binding)
			set_affinity(bindings, binding, cpus, batch->time);
	}
}

uint32_t bindings_policy(struct bindings *bindings, const struct tracerd_batch *batch,
			 uint64_t address)
{
	const struct range *range = ranges_at(ranges_of(bindings, batch->space), address);

	return range ? GPOINTER_TO_UINT(range->value) : bindings_of(bindings, batch)->policy;
}
