#include "client/report/analyses/sharing/coherence.h"
#include "client/report/framework/trace.h"

#define DEFAULT_BUDGET (128 << 20)
#define MAX_THRESHOLD UINT8_MAX

enum line_flag {
	LINE_PUBLIC = 1 << 0, /* a second thread has touched it */
	/* While private: the thread is also the newer, and the older, of numalize's two. */
	LINE_NEWER = 1 << 1,
	LINE_OLDER = 1 << 2,
	/* While public. */
	LINE_DIRTY = 1 << 3,
	LINE_SHARED = 1 << 4,
	LINE_FOLLOWED = 1 << 5,
};

/* Threads are stored plus 1, so that 0 is none. */
struct __attribute__((packed, aligned(4))) line {
	uint32_t thread : 24; /* while private its only thread, then the newer */
	uint32_t flags : 8;
	union __attribute__((packed)) {
		uint64_t written; /* while private */
		struct {
			uint32_t older : 24;
			uint32_t transfers : 8; /* until it is followed */
			uint32_t owner; /* once followed, its position in coherence.followed */
		};
	};
};

G_STATIC_ASSERT(sizeof(struct line) == 12);

/* The part of an access that falls in one line. */
struct touch {
	const struct tracerd_batch *batch;
	const struct tracerd_record *access;
	uint64_t first, last;
	struct home home;
	unsigned events; /* by numalize's rule. A third by the same thread would change nothing */
};

static void free_followed(GPtrArray *followed)
{
	FOR_EACH_POINTER (struct contention, contention, followed)
		contention_free(contention);
	g_ptr_array_unref(followed);
}

void coherence_init(struct coherence *lines, unsigned shift)
{
	*lines = (struct coherence){
		.budget = DEFAULT_BUDGET,
		.followed = OWNED(g_ptr_array_new(), free_followed),
		.threshold = 1,
		.shift = shift,
	};
	sparse_init(&lines->table, sizeof(struct line), "the table of cache lines");
	sparse_init(&lines->matrix, sizeof(uint64_t), "the communication matrix");
}

static void add_verdict(struct transfers *transfers, enum verdict verdict)
{
	transfers->true_sharing += verdict == VERDICT_TRUE;
	transfers->false_sharing += verdict == VERDICT_FALSE;
}

static void settle(struct coherence *lines, struct contention *contention)
{
	enum verdict verdict = contention->open.verdict;

	if (!contention->open.instruction)
		return;
	contention->verdicts[verdict]++;
	add_verdict(&lines->transfers, verdict);
	if (!contention->open.data.is_left_out) {
		add_verdict(
			DENSE_AT(&lines->by_object, struct transfers, contention->open.data.object),
			verdict);
		add_verdict(DENSE_AT(&lines->by_instruction, struct transfers,
				     contention->open.instruction->index),
			    verdict);
	}
	contention->open.instruction = NULL;
}

static void drop_quiet_lines(struct coherence *lines)
{
	size_t kept = 0;

	lines->threshold = MIN(2 * lines->threshold, MAX_THRESHOLD);
	FOR_EACH_POINTER (struct contention, contention, lines->followed) {
		struct line *line = sparse_find(&lines->table, contention->space, contention->line);

		if (contention->transfers >= lines->threshold) {
			line->owner = kept;
			lines->followed->pdata[kept++] = contention;
			continue;
		}
		line->flags &= ~LINE_FOLLOWED;
		line->transfers = contention->transfers;
		line->owner = contention->owner;
		lines->footprint -= contention->footprint;
		settle(lines, contention);
		contention_free(contention);
	}
	g_ptr_array_set_size(lines->followed, kept);
}

static struct contention *follow(struct coherence *lines, struct line *line,
				 const struct touch *touch)
{
	struct contention *contention = contention_new(
		touch->home.space, (touch->first + touch->home.shift) >> lines->shift);

	contention->address = touch->first >> lines->shift << lines->shift;
	contention->owner = line->owner;
	contention->transfers = line->transfers;
	line->flags |= LINE_FOLLOWED;
	line->owner = lines->followed->len;
	g_ptr_array_add(lines->followed, contention);
	lines->footprint += contention->footprint;
	return contention;
}

static void make_public(struct coherence *lines, struct line *line, const struct touch *touch)
{
	uint32_t thread = line->thread;
	uint64_t written = line->written;

	lines->shared_count++;
	line->thread = line->flags & LINE_NEWER ? thread : 0;
	line->older = line->flags & LINE_OLDER ? thread : 0;
	line->transfers = 0;
	line->owner = thread;
	line->flags = LINE_PUBLIC | (written ? LINE_DIRTY : 0);
	if (lines->threshold == 1 && (written || touch->access->kind == TRACERD_WRITE)) {
		struct contention *contention = follow(lines, line, touch);

		lines->footprint -= contention->footprint;
		contention_set_past(contention, thread - 1, written);
		lines->footprint += contention->footprint;
	}
}

static void communicate(struct coherence *lines, struct line *line, uint32_t thread)
{
	const uint32_t remembered[] = {line->thread, line->older};

	for (size_t i = 0; i < G_N_ELEMENTS(remembered); i++)
		if (remembered[i] && remembered[i] != thread)
			++*SPARSE_AT(&lines->matrix, uint64_t, thread - 1, remembered[i] - 1);
	line->older = line->thread;
	line->thread = thread;
}

/* Returns whether the line had to be transferred. */
static bool take(struct line *line, bool owned, bool write)
{
	bool transfer =
		write ? !owned || line->flags & LINE_SHARED : !owned && line->flags & LINE_DIRTY;

	if (write)
		line->flags = (line->flags & ~LINE_SHARED) | LINE_DIRTY;
	else if (!owned)
		line->flags = (line->flags & ~LINE_DIRTY) | LINE_SHARED;
	return transfer;
}

static struct object_ref locate(struct coherence *lines, const struct touch *touch)
{
	return lines->locate(lines->context, touch->batch, touch->access, touch->first);
}

static void count_transfer(struct coherence *lines, const struct touch *touch)
{
	const struct tracerd_instruction *instruction = touch->access->instruction;
	struct object_ref data = locate(lines, touch);

	lines->transfers.all++;
	if (data.is_left_out)
		return;
	DENSE_AT(&lines->by_object, struct transfers, data.object)->all++;
	DENSE_AT(&lines->by_instruction, struct transfers, instruction->index)->all++;
	*DENSE_AT(&lines->instructions, const void *, instruction->index) = instruction;
}

static void touch_followed(struct coherence *lines, struct contention *contention,
			   const struct touch *touch, bool transfer)
{
	size_t footprint = contention->footprint;
	bool write = touch->access->kind == TRACERD_WRITE;
	uint64_t bytes = byte_mask(lines->shift, touch->first, touch->last);
	struct side *side = contention_side(contention, touch->batch->thread);

	if (transfer || bytes & ~(write ? side->written : side->read)) {
		struct site like = {
			.instruction = touch->access->instruction,
			.data = locate(lines, touch),
			.address = touch->first,
			.size = touch->last - touch->first + 1,
			.write = write,
		};

		contention_site(contention, side, &like)->transfers += transfer;
		if (transfer) {
			settle(lines, contention);
			contention->open.instruction = like.instruction;
			contention->open.data = like.data;
			contention->open.verdict = VERDICT_FALSE;
			contention->transfers++;
			side->transfers++;
		}
	}

	enum verdict verdict = contention_touch(contention, side, bytes, write);

	contention->open.verdict = MAX(contention->open.verdict, verdict);
	contention->owner = touch->batch->thread + 1;
	lines->footprint += contention->footprint - footprint;
}

static void touch_public(struct coherence *lines, struct line *line, const struct touch *touch)
{
	uint32_t thread = touch->batch->thread + 1;

	if (!(line->flags & LINE_PUBLIC))
		make_public(lines, line, touch);
	for (unsigned i = 0; i < touch->events; i++)
		communicate(lines, line, thread);

	struct contention *contention =
		line->flags & LINE_FOLLOWED ? lines->followed->pdata[line->owner] : NULL;
	bool transfer = take(line, (contention ? contention->owner : line->owner) == thread,
			     touch->access->kind == TRACERD_WRITE);

	if (transfer) {
		count_transfer(lines, touch);
		if (!contention && line->transfers + 1U >= lines->threshold)
			contention = follow(lines, line, touch);
	}
	if (!contention) {
		line->transfers += transfer;
		line->owner = thread;
		return;
	}
	touch_followed(lines, contention, touch, transfer);
	if (lines->footprint > lines->budget && lines->threshold < MAX_THRESHOLD)
		drop_quiet_lines(lines);
}

static inline __attribute__((always_inline)) void
touch_line(struct coherence *lines, const struct tracerd_batch *batch,
	   const struct tracerd_record *access, uint64_t first, uint64_t last, unsigned events)
{
	struct home home = home_of(lines->homes, batch->space, first);
	struct line *line = SPARSE_AT(&lines->table, struct line, home.space,
				      (first + home.shift) >> lines->shift);
	uint32_t thread = batch->thread + 1;

	if (line->flags & LINE_PUBLIC || (line->thread != thread && line->thread)) {
		touch_public(lines, line,
			     &(struct touch){batch, access, first, last, home, events});
		return;
	}
	if (G_UNLIKELY(!line->thread)) {
		line->thread = thread;
		lines->count++;
	}
	for (unsigned i = 0; i < events && !(line->flags & LINE_OLDER); i++)
		line->flags |= line->flags & LINE_NEWER ? LINE_OLDER : LINE_NEWER;

	/* All ones for a write, without a branch that the CPU could not predict. */
	uint64_t writes = -(uint64_t)(access->kind == TRACERD_WRITE);

	line->written |= byte_mask(lines->shift, first, last) & writes;
}

/* numalize sees each operand at its first byte, and each round of a rep as an operand. */
static unsigned events_between(const struct tracerd_record *access, uint64_t first, uint64_t last)
{
	if (!access->element_size || !(access->instruction->flags & TRACERD_INSTRUCTION_REP))
		return first == access->address;

	uint64_t size = access->element_size;
	uint64_t before = (first - access->address + size - 1) / size;

	return MIN((last - access->address) / size + 1 - before, 2);
}

static void touch_range(struct coherence *lines, const struct tracerd_batch *batch,
			const struct tracerd_record *access)
{
	uint64_t within = (UINT64_C(1) << lines->shift) - 1;
	uint64_t end = access->address + access->size - 1;

	for (uint64_t first = access->address; access->size && first <= end;) {
		uint64_t last = MIN(first | within, end);

		touch_line(lines, batch, access, first, last,
			   lines->many_threads ? events_between(access, first, last) : 0);
		if (last == end)
			break;
		first = last + 1;
	}
}

void coherence_consume(struct coherence *lines, const struct tracerd_batch *batch)
{
	/* numalize records nothing until a second thread has started. */
	lines->many_threads |= batch->thread > 0;

	unsigned events = lines->many_threads;
	uint64_t accesses = 0;

	FOR_EACH_RECORD (access, batch) {
		uint64_t last = access->address + access->size - 1;

		if (!record_is_read_or_write(access))
			continue;
		accesses++;
		if (G_UNLIKELY((access->address ^ last) >> lines->shift || access->element_size))
			touch_range(lines, batch, access);
		else
			touch_line(lines, batch, access, access->address, last, events);
	}
	lines->accesses += accesses;
}

static int compare_contentions(const void *first, const void *second)
{
	const struct contention *a = *(struct contention *const *)first;
	const struct contention *b = *(struct contention *const *)second;

	return COMPARE(b->transfers, a->transfers) ?: COMPARE(a->line, b->line);
}

void coherence_finish(struct coherence *lines)
{
	for (size_t i = 0; i < lines->followed->len; i++)
		settle(lines, lines->followed->pdata[i]);
	g_ptr_array_sort(lines->followed, compare_contentions);
}
