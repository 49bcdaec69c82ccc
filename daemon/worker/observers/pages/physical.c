/*
 * --physical: before a thread's first access to a page, and again if the page has moved, says where
 * it lies. The kernel announces no move, so pages in use are looked up again from time to time.
 */
#include "common/cleanup.h"
#include "common/syscalls.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/shapes.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#define RECENT_PAGES 1024
#define SHORTEST_ROUND_US 20000
/* A round is long enough for its look-ups to take about a tenth of it. */
#define ROUND_US_PER_LOOK 10

struct pagemap {
	int fd;
	_Atomic uint64_t changes; /* calls that may have moved pages */
};

struct page {
	uint64_t number; /* first, as the key */
	uint64_t frame, looked_at;
	bool was_written; /* a first write may give it a frame of its own */
};

/* The operands of a run, after one for the code of each of its pages. */
struct shape {
	uint64_t word;
	unsigned count;
	struct block_operand operands[];
};

struct locator {
	struct stage stage; /* first */
	struct recorder *recorder;
	struct pagemap *pagemap;
	struct shapes shapes;
	GHashTable *pages;
	/* By is_write: 1 more than the number of a page that needs no look in this round. */
	uint64_t settled[2][RECENT_PAGES];
	/* Each call of append() is a turn. All of its accesses were made before it began. */
	uint64_t turn, first_turn_of_round, changes, looks;
	int64_t round_began_us;
	const uint64_t *unwritten, *present; /* runs */
	bool is_valid;
};

static void pagemap_free(struct pagemap *pagemap)
{
	close_fd(&pagemap->fd);
	g_free(pagemap);
}

static DEFINE_PART(struct pagemap, pagemap_of, space, PART_FROM(struct pagemap, .fd = -1),
		   pagemap_free);

static void *shape_new(const struct block *block)
{
	unsigned operands = block->instructions[block->count - 1].operands_end;
	struct shape *shape =
		g_malloc0(sizeof(*shape) + (block->count + operands) * sizeof(*block->operands));

	for (const struct block_instruction *code = block->instructions;
	     code < block->instructions + block->count; code++)
		if (!shape->count || (code->pc ^ code[-1].pc) >= PAGE_BYTES ||
		    code->pc % PAGE_BYTES + code->length > PAGE_BYTES)
			shape->operands[shape->count++] = (struct block_operand){
				code->pc, code->length, .base = BLOCK_NO_VALUE};
	memcpy(shape->operands + shape->count, block->operands,
	       operands * sizeof(*block->operands));
	shape->count += operands;
	return shape;
}

static void pass_on(struct locator *locator)
{
	struct stage *next = locator->stage.next;

	locator->is_valid &=
		next->append(next, locator->unwritten, locator->present - locator->unwritten);
	locator->unwritten = locator->present;
}

static void look_up(struct locator *locator, struct page *page, bool is_write)
{
	uint64_t entry = 0;

	if (pread(locator->pagemap->fd, &entry, sizeof(entry),
		  (off_t)(page->number * sizeof(entry))) < 0)
		entry = 0;
	if (pagemap_frame(entry) != page->frame || !page->looked_at) {
		pass_on(locator);
		STREAM_EVENT(locator->recorder->stream, TRACERD_PHYSICAL, page->number * PAGE_BYTES,
			     PAGE_BYTES, pagemap_frame(entry) * PAGE_BYTES);
	}
	*page = (struct page){page->number, pagemap_frame(entry), locator->turn, is_write};
	locator->looks++;
}

static bool page_is_settled(const struct locator *locator, uint64_t number, bool is_write)
{
	return locator->settled[is_write][number % RECENT_PAGES] == number + 1;
}

static void touch(struct locator *locator, uint64_t number, bool is_write)
{
	if (page_is_settled(locator, number, is_write))
		return;

	struct page *page = g_hash_table_lookup(locator->pages, &number);

	if (!page) {
		page = g_memdup2(&(struct page){.number = number}, sizeof(struct page));
		g_hash_table_add(locator->pages, page);
	}
	if (page->looked_at == locator->turn)
		page->was_written |= is_write;
	else if (!page->frame || page->looked_at < locator->first_turn_of_round ||
		 is_write > page->was_written)
		look_up(locator, page, is_write);
	if (page->frame)
		locator->settled[is_write][number % RECENT_PAGES] = number + 1;
}

static bool is_settled(const struct locator *locator, const struct block_operand *operand,
		       const uint64_t *values)
{
	uint64_t address =
		operand->offset + (operand->base == BLOCK_NO_VALUE ? 0 : values[operand->base]);

	return operand->shape == SHAPE_FIXED &&
	       address % PAGE_BYTES + operand->size <= PAGE_BYTES &&
	       page_is_settled(locator, address / PAGE_BYTES, operand->kind == TRACERD_WRITE);
}

static G_GNUC_NO_INLINE void locate(struct locator *locator, const struct block_operand *operand,
				    const uint64_t *values)
{
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];
	size_t count = block_operand_expand(operand, values, accesses);

	for (const struct tracerd_record *access = accesses; access < accesses + count; access++) {
		/* Only a target that writes to its ring can claim more. */
		uint64_t last = access->address + MIN(access->size, UINT64_C(1) << 36) - 1;

		for (uint64_t page = access->address / PAGE_BYTES; page <= last / PAGE_BYTES;
		     page++)
			touch(locator, page, access->kind == TRACERD_WRITE);
	}
}

/* Returns the words of the present run, or 0 if it is not valid. */
static size_t take_run(struct locator *locator, size_t count)
{
	uint64_t run[1 + BLOCK_MAX_VALUES];
	void *found;
	size_t size = shapes_read_run(&locator->shapes, locator->present, count, run, &found);
	const struct shape *shape = size && !locator->recorder->is_paused ? found : NULL;

	for (unsigned i = 0; shape && i < shape->count; i++)
		if (!is_settled(locator, &shape->operands[i], run + 1))
			locate(locator, &shape->operands[i], run + 1);
	return size;
}

static void begin_turn(struct locator *locator, const uint64_t *words)
{
	int64_t now = g_get_monotonic_time();

	locator->turn++;
	locator->unwritten = locator->present = words;
	locator->is_valid = true;
	if (locator->changes == locator->pagemap->changes &&
	    now - locator->round_began_us <
		    MAX(SHORTEST_ROUND_US, (int64_t)locator->looks * ROUND_US_PER_LOOK))
		return;
	locator->changes = locator->pagemap->changes;
	locator->first_turn_of_round = locator->turn;
	locator->round_began_us = now;
	locator->looks = 0;
	memset(locator->settled, 0, sizeof(locator->settled));
}

static bool append(struct stage *stage, const uint64_t *words, size_t count)
{
	struct locator *locator = (struct locator *)stage;

	begin_turn(locator, words);
	for (size_t size; count && (size = take_run(locator, count)); count -= size)
		locator->present += size;
	pass_on(locator);
	return locator->is_valid && !count;
}

static bool append_tail(struct stage *stage, const uint64_t *run, unsigned skip)
{
	struct locator *locator = (struct locator *)stage;

	begin_turn(locator, run);
	return take_run(locator, 1 + BLOCK_MAX_VALUES) &&
	       stage->next->append_tail(stage->next, run, skip);
}

static void locator_free(struct locator *locator)
{
	shapes_clear(&locator->shapes);
	g_hash_table_unref(locator->pages);
	g_free(locator);
}

static DEFINE_PART(struct locator, locator_of, thread,
		   PART_FROM(struct locator, .stage = {append, append_tail, NULL},
			     .recorder = recorder_of(owner), .pagemap = pagemap_of(owner->space),
			     .pages = address_table_new(g_free)),
		   locator_free);

static void start(const struct notice *n)
{
	struct locator *locator = locator_of(n->thread);

	if (locator->pagemap->fd < 0)
		locator->pagemap->fd = procfs_open_descriptor(n->thread, "pagemap", O_RDONLY);
	shapes_init(&locator->shapes, n->tracer->job->writer, shape_new);
	recorder_add_stage(locator->recorder, &locator->stage);
}

/* After a fork, a write copies its page. */
static void note_change(const struct notice *n)
{
	pagemap_of(n->thread->space)->changes++;
}

static bool is_wanted(const struct request *request)
{
	return request->physical;
}

const struct observer physical_observer = {
	.is_wanted = is_wanted,
	.syscalls = EFFECT_MAPPINGS | EFFECT_PLACEMENT,
	.on[ON_START] = start,
	.on[ON_RETURN] = note_change,
	.on[ON_CLONE] = note_change,
};
