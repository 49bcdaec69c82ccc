#include "client/report/analyses/counts/counts.h"

void *counts_start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct counts *counts = SCOPE_NEW(struct counts, 1);

	counts->trace = trace;
	counts->paths = SCOPE_ARRAY(struct tracerd_record);
	return counts;
}

static void add_window(struct counts *counts, uint64_t window, const struct tally *tally)
{
	struct window_tally like = {.window = window};

	add_counts(&TABLE_ROW(&counts->windows, &like, tally)->tally, tally, sizeof(*tally));
}

static void add_calls(struct counts *counts, struct syscall_tally like, uint64_t calls)
{
	like.calls = 0;
	TABLE_ROW(&counts->syscalls, &like, calls)->calls += calls;
}

static struct instruction_tally *tally_of(struct counts *counts,
					  const struct tracerd_instruction *instruction)
{
	struct instruction_tally *tally =
		DENSE_AT(&counts->instructions, struct instruction_tally, instruction->index);

	tally->instruction = instruction;
	return tally;
}

static void count_instruction(struct counts *counts, const struct tracerd_instruction *instruction,
			      uint64_t runs)
{
	tally_of(counts, instruction)->runs.count += runs;
	counts->pending.of[TRACERD_INSTR] += runs;
	if (instruction->flags & TRACERD_INSTRUCTION_OPAQUE)
		counts->pending.of[COUNTER_LOST] += runs;
}

static void settle_path(struct counts *counts, const struct tracerd_block *block, size_t length)
{
	uint64_t *runs = &(*DENSE_AT(&counts->block_runs, uint64_t *, block->index))[length - 1];
	const struct tracerd_fixed_accesses *fixed = &block->fixed[length - 1];

	for (size_t i = 0; i < length; i++)
		count_instruction(counts, block->instructions[i], *runs);
	/* Otherwise the fixed accesses came as records, too. */
	if (!(counts->trace->want & TRACERD_WANT_ACCESSES)) {
		for (size_t i = 0; i < G_N_ELEMENTS(fixed->count); i++)
			counts->pending.of[TRACERD_READ + i] += *runs * fixed->count[i];
		counts->pending.of[COUNTER_READ_BYTES] += *runs * fixed->bytes[0];
		counts->pending.of[COUNTER_WRITE_BYTES] += *runs * fixed->bytes[1];
	}
	*runs = 0;
}

void counts_settle(struct counts *counts)
{
	FOR_EACH (const struct tracerd_record, run, counts->paths)
		settle_path(counts, run->block, run->size);
	g_array_set_size(counts->paths, 0);
	add_counts(&DENSE_AT(&counts->threads, struct thread_tally, counts->thread)->tally,
		   &counts->pending, sizeof(struct tally));
	if (counts->pending.of[TRACERD_INSTR] && !counts->trace->bursts)
		add_window(counts, counts->window, &counts->pending);
	counts->pending = (struct tally){0};
}

/* The hot path: one increment for a run, however many instructions and accesses it has. */
static inline void count_run(struct counts *counts, const struct tracerd_record *run)
{
	uint64_t **runs = DENSE_AT(&counts->block_runs, uint64_t *, run->block->index);

	if (G_UNLIKELY(!*runs))
		*runs = SCOPE_NEW(uint64_t, run->block->count);
	if (G_UNLIKELY(!(*runs)[run->size - 1]++))
		g_array_append_vals(counts->paths, run, 1);
}

static void count_access(struct tally *tally, const struct tracerd_record *access)
{
	tally->of[access->kind]++;
	if (access->kind <= TRACERD_WRITE)
		tally->of[COUNTER_READ_BYTES + access->kind - TRACERD_READ] += access->size;
}

static unsigned add_line(uint64_t *lines, unsigned count, uint64_t line)
{
	bool known = false;

	for (unsigned i = 0; i < count; i++)
		known |= lines[i] == line;
	lines[count] = line;
	return count + !known;
}

/* Counts all lanes of the gather that begins at `first`, and returns how many there are. */
static size_t count_gather(struct counts *counts, const struct tracerd_record *first, size_t left)
{
	unsigned shift = __builtin_ctzll(counts->trace->line_size);
	uint64_t lines[2 * MAX_LANES];
	unsigned lanes = 0, line_count = 0;

	for (; lanes < MIN(left, MAX_LANES); lanes++) {
		const struct tracerd_record *lane = first + lanes;

		if (!(lane->flags & TRACERD_RECORD_LANE) ||
		    lane->instruction != first->instruction ||
		    (lanes && lane->flags & TRACERD_RECORD_FIRST_LANE))
			break;

		uint64_t low = lane->address >> shift;
		uint64_t high = (lane->address + lane->size - 1) >> shift;

		count_access(&counts->pending, lane);
		line_count = add_line(lines, line_count, low);
		if (high != low)
			line_count = add_line(lines, line_count, high);
	}

	struct runs *runs = &tally_of(counts, first->instruction)->runs;

	runs->lanes += lanes;
	runs->lines += line_count;
	counts->by_lanes[lanes]++;
	counts->by_lines[line_count]++;
	return lanes;
}

static void count_event(struct counts *counts, struct thread_tally *thread,
			const struct tracerd_record *record)
{
	const struct tracerd_event *event = record->event;

	switch (record->kind) {
	case TRACERD_THREAD_START:
		if (event->data_size)
			g_strlcpy(thread->name, event->data, sizeof(thread->name));
		break;
	case TRACERD_SYSCALL:
		counts->pending.of[COUNTER_SYSCALLS]++;
		add_calls(counts,
			  (struct syscall_tally){event->fields[0],
						 event->fields[7] == TRACERD_ABI_I386, 0},
			  1);
		break;
	case TRACERD_SIGNAL:
		counts->pending.of[COUNTER_SIGNALS]++;
		break;
	case TRACERD_SAMPLE:
		counts->pending.of[COUNTER_SAMPLES]++;
		break;
	case TRACERD_WATCH_HIT:
		counts->pending.of[COUNTER_WATCH_HITS]++;
		break;
	case TRACERD_LOSS:
		counts->pending.of[COUNTER_LOST] += event->fields[1];
		break;
	default:
		break;
	}
}

bool counts_consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct counts *counts = state;
	const struct tracerd_record *end = batch->records + batch->count;

	if (batch->thread != counts->thread || batch->window != counts->window)
		counts_settle(counts);

	struct thread_tally *thread =
		DENSE_AT(&counts->threads, struct thread_tally, batch->thread);

	counts->thread = batch->thread;
	counts->window = batch->window;
	counts->pending.batches++;
	FOR_EACH_RECORD (record, batch) {
		if (G_LIKELY(record->kind == TRACERD_BLOCK))
			count_run(counts, record);
		else if (record->kind == TRACERD_INSTR)
			count_instruction(counts, record->instruction, 1);
		else if (!record_is_access(record))
			count_event(counts, thread, record);
		else if (record->flags & TRACERD_RECORD_LANE)
			record += count_gather(counts, record, end - record) - 1;
		else
			count_access(&counts->pending, record);
	}
	return true;
}

void counts_absorb(void *state, void *other)
{
	struct counts *into = state, *from = other;

	counts_settle(from);
	for (size_t i = 0; i < from->threads.count; i++) {
		struct thread_tally *sum = DENSE_AT(&into->threads, struct thread_tally, i);
		const struct thread_tally *thread =
			DENSE_AT(&from->threads, struct thread_tally, i);

		add_counts(&sum->tally, &thread->tally, sizeof(sum->tally));
		if (*thread->name)
			memcpy(sum->name, thread->name, sizeof(sum->name));
	}
	FOR_EACH_ITEM (struct instruction_tally, tally, from->instructions.items,
		       from->instructions.count)

		if (tally->instruction)
			add_counts(&tally_of(into, tally->instruction)->runs, &tally->runs,
				   sizeof(tally->runs));
	FOR_EACH_ROW (const struct window_tally, row, &from->windows)
		add_window(into, row->window, &row->tally);
	FOR_EACH_ROW (const struct syscall_tally, row, &from->syscalls)
		add_calls(into, *row, row->calls);
	add_counts(into->by_lanes, from->by_lanes, sizeof(into->by_lanes));
	add_counts(into->by_lines, from->by_lines, sizeof(into->by_lines));
}

void counts_scale(void *state, struct scaler *scaler)
{
	struct counts *counts = state;

	counts_settle(counts);
	SCALE_MEMBERS(scaler, &counts->threads, struct thread_tally, tally.of);
	SCALE_MEMBERS(scaler, &counts->instructions, struct instruction_tally, runs);
	SCALE_ROWS(scaler, &counts->syscalls, struct syscall_tally, calls);
	SCALE(scaler, &counts->by_lanes);
	SCALE(scaler, &counts->by_lines);
}
