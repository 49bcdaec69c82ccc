#include "client/report/analyses/heap/leaks.h"

#include "client/report/analyses/heap/usage.h"

static const char *const reach_names[] = {"definite", "indirect", "possible", "reachable"};

/* The blocks of one stack that are lost in one way. */
struct group {
	uint64_t stack, leader_stack; /* the latter is UINT64_MAX for a definite leak */
	struct usage usage;
	uint64_t indirect_bytes, first;
	json_t *finding;
};

void leaks_init(struct leaks *leaks, struct findings *findings)
{
	*leaks = (struct leaks){findings, .leaders = SCOPE_MAP(), .scanned_spaces = SCOPE_MAP()};
}

static struct group *group_of(struct table *groups, uint64_t stack, uint64_t leader_stack)
{
	return TABLE_ROW(groups, (&(struct group){stack, .leader_stack = leader_stack}), usage);
}

static void count_block(struct leaks *leaks, const struct blocks *blocks, struct table *groups,
			const struct unreached_block *entry)
{
	const struct heap_block *block = blocks_starting_at(blocks, entry->start);
	const struct heap_block *leader =
		entry->leader ? blocks_starting_at(blocks, entry->leader) : NULL;

	if (!block || !block_is_live(block) || entry->reach >= REACH_WHOLLY)
		return;

	const struct usage usage = {block->life.size, 1}, less = {-usage.bytes, -usage.blocks};

	add_counts(&leaks->by_reach[entry->reach], &usage, sizeof(usage));
	add_counts(&leaks->by_reach[REACH_WHOLLY], &less, sizeof(less));
	if (entry->reach == REACH_POSSIBLE)
		return;

	struct group *group = group_of(groups, block->life.allocated.stack,
				       leader ? leader->life.allocated.stack : UINT64_MAX);

	add_counts(&group->usage, &usage, sizeof(usage));
	group->first = group->first ?: block->start;
	if (leader)
		group_of(groups, group->leader_stack, UINT64_MAX)->indirect_bytes += usage.bytes;
}

static json_t *describe(struct program *program, const struct heap *heap,
			const struct tracerd_batch *batch, const struct group *group)
{
	const struct heap_block *first =
		blocks_starting_at(&heap->layers[LAYER_STANDARD], group->first);
	json_t *finding =
		finding_new(group->leader_stack == UINT64_MAX ? "definite-leak" : "indirect-leak",
			    batch, group->first);

	json_object_update_new(finding, usage_to_json(group->usage));
	json_object_update_new(finding, call_to_json(program, heap->space, &first->life.allocated));
	if (group->indirect_bytes)
		json_set_count(finding, "indirect_bytes", group->indirect_bytes);
	return finding;
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = *(const struct group *const *)left,
			   *b = *(const struct group *const *)right;

	return COMPARE(b->leader_stack == UINT64_MAX, a->leader_stack == UINT64_MAX)
		       ?: COMPARE(b->usage.bytes + b->indirect_bytes,
				  a->usage.bytes + a->indirect_bytes);
}

static void add_findings(struct leaks *leaks, const struct heap *heap,
			 const struct tracerd_batch *batch, struct table *groups)
{
	g_autoptr(GPtrArray) ranked = g_ptr_array_new();

	FOR_EACH_ROW (struct group, group, groups)
		if (group->usage.blocks)
			g_ptr_array_add(ranked, group);
	g_ptr_array_sort(ranked, compare_groups);
	FOR_EACH_POINTER (struct group, group, ranked) {
		group->finding = describe(leaks->findings->program, heap, batch, group);
		findings_add(leaks->findings, heap->space, NULL, group->finding);
		if (group->leader_stack != UINT64_MAX)
			g_hash_table_insert(
				leaks->leaders, group->finding,
				group_of(groups, group->leader_stack, UINT64_MAX)->finding);
	}
}

static void take_scan(struct leaks *leaks, const struct heap *heap,
		      const struct tracerd_batch *batch, uint64_t scan)
{
	const struct tracerd_reader *reader = leaks->findings->program->reader;
	const struct blocks *blocks = &heap->layers[LAYER_STANDARD];
	size_t size = 0;
	g_autoptr(json_t) note = json_loads(
		tracerd_reader_note(reader, TRACERD_NOTE_SCAN, scan, &size) ?: "", 0, NULL);
	struct table *groups = SCOPE_NEW(struct table, 1);
	const void *entries;

	if (!note || !g_hash_table_add(leaks->scanned_spaces, KEY(heap->space)))
		return;
	if (!json_is_true(json_at(note, "whole"))) {
		leaks->too_large++;
		return;
	}
	leaks->scanned++;
	for (const struct heap_block *block = NULL; (block = blocks_next(blocks, block));)
		if (block_is_live(block))
			add_counts(&leaks->by_reach[REACH_WHOLLY],
				   &(struct usage){block->life.size, 1}, sizeof(struct usage));
	for (uint32_t piece = 0;
	     (entries = tracerd_reader_note(reader, TRACERD_NOTE_UNREACHED,
					    unreached_note_id(scan, piece), &size));
	     piece++)
		FOR_EACH_ITEM (const struct unreached_block, entry, entries, size / sizeof(*entry))
			count_block(leaks, blocks, groups, entry);
	add_findings(leaks, heap, batch, groups);
}

void leaks_follow(struct leaks *leaks, const struct tracerd_batch *batch,
		  const struct tracerd_record *event)
{
	const uint64_t *fields = event->event->fields;
	const struct heap *heap = program_space(leaks->findings->program, batch->space)->heap;

	if (event->kind == TRACERD_HEAP_SCAN && fields[1])
		take_scan(leaks, heap, batch, fields[0]);
	else if (event->kind == TRACERD_THREAD_END && heap->threads == 1 &&
		 fields[0] != TRACERD_END_EXEC)
		leaks->ended += !g_hash_table_contains(leaks->scanned_spaces, KEY(heap->space)) &&
				heap->layers[LAYER_STANDARD].count;
}

json_t *leaks_to_json(const struct leaks *leaks)
{
	json_t *json = json_pack("{sisi}", "scanned", leaks->scanned, "not_scanned",
				 leaks->ended + leaks->too_large);

	for (enum reach reach = 0; reach <= REACH_WHOLLY; reach++)
		json_object_set_new(json, reach_names[reach],
				    usage_to_json(leaks->by_reach[reach]));
	return json;
}

void leaks_print(FILE *out, const json_t *leaks)
{
	static const char *const titles[] = {
		"\nDefinitely lost: ", "Indirectly lost: ", "Possibly lost: ", "Still reachable: "};

	for (enum reach reach = 0; json_count_at(leaks, "scanned") && reach <= REACH_WHOLLY;
	     reach++)
		usage_print(out, titles[reach], json_at(leaks, reach_names[reach]));
}
