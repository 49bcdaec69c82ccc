#include "client/report/analyses/hot/hot.h"

/* A loop that is unrolled 8 times over 64-byte vectors. */
#define WIDEST_UNROLLING 512
/* Deeper frames count as this one, so that recursion cannot grow the tree without end. */
#define DEEPEST 128

/* The reads, or the writes, of one instruction. */
struct stream {
	struct cell *cell; /* of the last one */
	uint64_t address;
	int64_t stride;
	uint32_t thread;
};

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
	if (!selects_access(hot->trace, access->instruction, object))
		return;

	size_t direction = access->kind - TRACERD_READ;
	struct stream *stream = DENSE_AT(&hot->streams, struct stream,
					 2 * (size_t)access->instruction->index + direction);
	struct cell *cell = stream->cell;
	bool follows = cell && stream->thread == batch->thread && hot->trace->exact;

	if (G_UNLIKELY(!cell || cell->object != object || cell->stack != stack)) {
		struct cell like = {access->instruction, object, .stack = stack};

		cell = stream->cell = TABLE_ROW(&hot->cells, &like, traffic);
	}
	stream->thread = batch->thread;
	cell->traffic.count[direction]++;
	cell->traffic.bytes += access->size;
	cell->traffic.patterns[classify(hot, stream, access, follows)]++;
}

static const struct tracerd_instruction *
representative_of(struct hot *hot, const struct tracerd_instruction *instruction)
{
	const struct tracerd_instruction **representative = DENSE_AT(
		&hot->representatives, const struct tracerd_instruction *, instruction->index);

	if (G_LIKELY(*representative))
		return *representative;

	const struct place *place = place_of(hot->trace->program, instruction);
	char *key = g_strconcat(place->frames, ";", settings.modules ? place->module : "",
				hot->stacks == STACKS_OF_LINES ? place->location : "", NULL);

	*representative = g_hash_table_lookup(hot->representatives_by_frames, key) ?: instruction;
	g_hash_table_insert(hot->representatives_by_frames, key, (void *)*representative);
	return *representative;
}

/* Each open call is marked with its node. `caller` stands for a call in the tree. */
static uint32_t node_of(struct hot *hot, uint32_t thread, const struct tracerd_record *access,
			const struct tracerd_instruction *caller)
{
	GArray *calls = program_calls(hot->trace->program, thread);

	if (!access_changes_calls(access))
		return calls_mark(calls);

	struct call_node like = {calls_follow(hot->trace->program, thread, access), caller,
				 hot->call_nodes.count + 1};

	if (access_is_call(access) && calls->len <= DEEPEST)
		g_array_index(calls, struct open_call, calls->len - 1).mark =
			TABLE_ROW(&hot->call_nodes, &like, index)->index;
	return like.parent;
}

static void count_under_stack(struct hot *hot, const struct tracerd_batch *batch,
			      const struct tracerd_record *access)
{
	struct tracerd_record alike = *access;

	alike.instruction = representative_of(hot, access->instruction);

	const struct object *object = field_of(hot->trace->objects, batch, access);
	uint64_t stack = hot->trace->exact ? node_of(hot, batch->thread, access, alike.instruction)
					   : *DENSE_AT(&hot->snapshots, uint64_t, batch->thread);

	count_access(hot, batch, &alike, object, stack);
}

static void follow_event(struct hot *hot, uint32_t thread, const struct tracerd_record *record)
{
	if (record->kind == TRACERD_SAMPLE || record->kind == TRACERD_WATCH_HIT)
		*DENSE_AT(&hot->snapshots, uint64_t, thread) = record->event->fields[0];
	else if (record->kind == TRACERD_WINDOW_START || record->kind == TRACERD_THREAD_END)
		program_calls(hot->trace->program, thread)->len = 0;
}

bool hot_consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct hot *hot = state;

	FOR_EACH_RECORD (record, batch) {
		bool counts = record_is_read_or_write(record);

		if (counts && !hot->stacks)
			count_access(hot, batch, record,
				     field_of(hot->trace->objects, batch, record), 0);
		else if (counts)
			count_under_stack(hot, batch, record);
		else if (record_is_event(record))
			follow_event(hot, batch->thread, record);
	}
	return true;
}
