#include "daemon/worker/engines/perf/stacks.h"

#include <string.h>
#include <xxhash.h>

#define KNOWN_SPANS 16
#define LOWEST_CODE_ADDRESS 0x10000
/* Past this many, the table starts anew: a stack is then sent again. */
#define MAX_FINGERPRINTS (1 << 18)
#define STACK_REACH (UINT64_C(1) << 30)

/* A region, or a gap between two. The words of one stack point into only a few. */
struct span {
	uint64_t start, end;
	uint32_t mapping; /* its id if it is executable, else 0 */
};

struct stacks {
	uint64_t last_id;
	uint32_t space;
	size_t spans_found; /* the latest ones are kept */
	struct span spans[KNOWN_SPANS];
};

static DEFINE_PLAIN_PART(struct stacks, stacks_of, tracer);
/* fingerprint -> id */
static DEFINE_PART(GHashTable, snapshots_of, tracer, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);

void stacks_forget_mappings(struct tracer *tracer)
{
	stacks_of(tracer)->spans_found = 0;
}

static struct span span_at(const struct maps *maps, uint64_t address)
{
	const struct region *next = maps_next(maps, address);

	if (next && next->mapping.start <= address) {
		bool is_code = next->mapping.flags & TRACERD_MAPPING_EXECUTE;

		return (struct span){next->mapping.start, next->mapping.end,
				     is_code ? next->mapping.id : 0};
	}

	const struct region *previous = maps_previous(maps, address);

	return (struct span){previous ? previous->mapping.end : 0,
			     next ? next->mapping.start : USER_ADDRESS_END, 0};
}

static uint32_t code_mapping_at(struct stacks *stacks, const struct space *space, uint64_t address)
{
	if (address < LOWEST_CODE_ADDRESS || address >= USER_ADDRESS_END)
		return 0;
	for (size_t i = 0; i < MIN(stacks->spans_found, KNOWN_SPANS); i++)
		if (address >= stacks->spans[i].start && address < stacks->spans[i].end)
			return stacks->spans[i].mapping;

	struct span *span = &stacks->spans[stacks->spans_found++ % KNOWN_SPANS];

	*span = span_at(&space->maps, address);
	return span->mapping;
}

static uint64_t mix(uint64_t hash, uint64_t address, uint64_t place, uint32_t mapping)
{
	const uint64_t words[] = {address, place, mapping};

	return XXH3_64bits_withSeed(words, sizeof(words), hash);
}

/*
 * Covers the pc, the frame pointer, and each word that could be a return address, with its place.
 * Data, which changes all the time, stays out. Threads with the same calls have the same one.
 */
static uint64_t fingerprint(struct stacks *stacks, const struct space *space,
			    const struct user_regs_struct *regs, const uint8_t *bytes, size_t size)
{
	uint64_t frame = regs->rbp - regs->rsp;
	uint64_t hash = mix(space->id, regs->rip, frame < STACK_REACH ? frame : STACK_REACH,
			    code_mapping_at(stacks, space, regs->rip));

	for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, bytes + at, sizeof(word));

		uint32_t mapping = code_mapping_at(stacks, space, word);

		if (mapping)
			hash = mix(hash, word, at, mapping);
	}
	return hash;
}

uint64_t stacks_snapshot(struct thread *thread, const struct perf_sample *sample)
{
	struct stacks *stacks = stacks_of(thread->tracer);
	GHashTable *snapshots = snapshots_of(thread->tracer);
	const struct user_regs_struct *regs = &sample->regs;
	size_t size = MIN(sample->stack_size, SNAPSHOT_MAX_BYTES);

	if (stacks->space != thread->space->id)
		stacks->spans_found = 0;
	stacks->space = thread->space->id;

	void *key = GSIZE_TO_POINTER(fingerprint(stacks, thread->space, regs, sample->stack, size));
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(snapshots, key));

	if (id)
		return id;
	if (g_hash_table_size(snapshots) >= MAX_FINGERPRINTS)
		g_hash_table_remove_all(snapshots);
	id = ++stacks->last_id;
	g_hash_table_insert(snapshots, key, GSIZE_TO_POINTER(id));
	link_tell(thread->tracer->job->link, MESSAGE(stack_snapshot, id, thread->process->pid,
						     {regs, sizeof(*regs)}, {sample->stack, size}));
	return id;
}
