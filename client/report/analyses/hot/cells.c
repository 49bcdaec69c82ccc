#include "client/report/analyses/hot/hot.h"

/* A loop that is unrolled 8 times over 64-byte vectors. */
#define WIDEST_UNROLLING 512

/* The reads, or the writes, of one instruction. */
struct stream {
	struct cell *cell; /* of the last one */
	uint64_t address;
	int64_t stride;
	uint32_t thread;
};

static guint cell_hash(const void *key)
{
	const struct cell *cell = key;

	return (cell->stack * 2654435761U + cell->instruction->index) * 2654435761U +
	       cell->object->index;
}

static gboolean cell_equal(const void *a, const void *b)
{
	const struct cell *first = a, *second = b;

	return first->instruction == second->instruction && first->object == second->object &&
	       first->stack == second->stack;
}

struct hot *hot_new(struct trace *trace, enum stacks stacks)
{
	struct hot *hot = g_new0(struct hot, 1);

	hot->trace = trace;
	hot->stacks = stacks;
	hot->delegates_by_frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	hot->cells = g_ptr_array_new_with_free_func(g_free);
	hot->cell_set = g_hash_table_new(cell_hash, cell_equal);
	calls_init(&hot->calls);
	return hot;
}

void hot_free(void *state)
{
	struct hot *hot = state;

	g_hash_table_unref(hot->cell_set);
	g_ptr_array_unref(hot->cells);
	g_hash_table_unref(hot->delegates_by_frames);
	g_free(hot->delegates.items);
	g_free(hot->streams.items);
	g_free(hot->snapshots.items);
	calls_clear(&hot->calls);
	g_free(hot);
}

static G_GNUC_NO_INLINE struct cell *find_cell(struct hot *hot,
					       const struct tracerd_instruction *instruction,
					       const struct object *object, uint64_t stack)
{
	struct cell key = {instruction, object, .stack = stack};
	struct cell *cell = g_hash_table_lookup(hot->cell_set, &key);

	if (!cell) {
		cell = memory_zeroed(1, sizeof(*cell), "counters");
		*cell = key;
		g_ptr_array_add(hot->cells, cell);
		g_hash_table_add(hot->cell_set, cell);
	}
	return cell;
}

static uint64_t *edge_slot(struct hot *hot, uint64_t address)
{
	return &hot->edges[address * UINT64_C(0x9e3779b97f4a7c15) >> 56];
}

/* In an unrolled loop each instruction has a stride, yet together they leave no gaps. */
static bool adjoins_recent(struct hot *hot, const struct tracerd_record *access, int64_t stride)
{
	uint64_t start = access->address, end = start + access->size;
	uint64_t behind = stride > 0 ? start : end, ahead = stride > 0 ? end : start;
	bool adjoins = *edge_slot(hot, behind) == behind;

	*edge_slot(hot, ahead) = ahead;
	return adjoins;
}

static inline enum pattern classify(struct hot *hot, struct stream *stream,
				    const struct tracerd_record *access, bool follows)
{
	int64_t stride = (int64_t)(access->address - stream->address), before = stream->stride;
	uint64_t distance = stride < 0 ? -(uint64_t)stride : (uint64_t)stride;

	stream->address = access->address;
	stream->stride = stride;
	if (access->flags & TRACERD_RECORD_LANE)
		return PATTERN_GATHERED;
	if (access->instruction->flags & TRACERD_INSTRUCTION_REP)
		return PATTERN_SEQUENTIAL;
	if (!follows)
		return PATTERN_UNKNOWN;
	if (distance <= access->size)
		return stride ? PATTERN_SEQUENTIAL : PATTERN_FIXED;
	if (stride != before)
		return PATTERN_RANDOM;
	if (distance <= WIDEST_UNROLLING && adjoins_recent(hot, access, stride))
		return PATTERN_SEQUENTIAL;
	stream->cell->stride = stride;
	return PATTERN_STRIDED;
}

static inline void count_access(struct hot *hot, const struct tracerd_batch *batch,
				const struct tracerd_record *access, const struct object *object,
				uint64_t stack)
{
	size_t direction = access->kind - TRACERD_READ;
	struct stream *stream = DENSE_AT(&hot->streams, struct stream,
					 2 * (size_t)access->instruction->index + direction);
	struct cell *cell = stream->cell;
	bool follows = cell && stream->thread == batch->thread && hot->trace->exact;

	if (G_UNLIKELY(!cell || cell->object != object || cell->stack != stack))
		cell = stream->cell = find_cell(hot, access->instruction, object, stack);
	stream->thread = batch->thread;
	cell->traffic.count[direction]++;
	cell->traffic.bytes += access->size;
	cell->traffic.patterns[classify(hot, stream, access, follows)]++;
}

static const struct tracerd_instruction *delegate_of(struct hot *hot,
						     const struct tracerd_instruction *instruction)
{
	const struct tracerd_instruction **delegate =
		DENSE_AT(&hot->delegates, const struct tracerd_instruction *, instruction->index);

	if (G_LIKELY(*delegate))
		return *delegate;

	const struct place *place = places_of(hot->trace->places, instruction);
	char *key = g_strconcat(place->frames, ";",
				hot->stacks == STACKS_OF_LINES ? place->location : "", NULL);

	*delegate = g_hash_table_lookup(hot->delegates_by_frames, key) ?: instruction;
	g_hash_table_insert(hot->delegates_by_frames, key, (void *)*delegate);
	return *delegate;
}

static void count_under_stack(struct hot *hot, const struct tracerd_batch *batch,
			      const struct tracerd_record *access)
{
	struct tracerd_record alike = *access;

	alike.instruction = delegate_of(hot, access->instruction);

	const struct object *object = objects_of(hot->trace->objects, batch, access)->object;
	uint64_t stack = hot->trace->exact ? calls_follow(&hot->calls, batch->thread, access,
							  alike.instruction)
					   : *DENSE_AT(&hot->snapshots, uint64_t, batch->thread);

	count_access(hot, batch, &alike, object, stack);
}

static void follow_event(struct hot *hot, uint32_t thread, const struct tracerd_record *record)
{
	if (record->kind == TRACERD_SAMPLE || record->kind == TRACERD_WATCH_HIT)
		*DENSE_AT(&hot->snapshots, uint64_t, thread) = record->event->fields[0];
	else if (record->kind == TRACERD_WINDOW_START || record->kind == TRACERD_THREAD_END)
		calls_forget(&hot->calls, thread);
}

bool hot_consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct hot *hot = state;
	const struct tracerd_record *end = batch->records + batch->count;

	for (const struct tracerd_record *record = batch->records; record < end; record++) {
		bool counts = record->kind == TRACERD_READ || record->kind == TRACERD_WRITE;

		if (counts && !hot->stacks)
			count_access(hot, batch, record,
				     objects_of(hot->trace->objects, batch, record)->object, 0);
		else if (counts)
			count_under_stack(hot, batch, record);
		else if (record_is_event(record))
			follow_event(hot, batch->thread, record);
	}
	return true;
}
