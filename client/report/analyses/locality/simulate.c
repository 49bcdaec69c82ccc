#include "client/report/analyses/locality/simulate.h"

#include "client/report/analyses/cache/layout.h"
#include "client/report/analyses/cache/ranked.h"
#include "client/report/analyses/locality/paging.h"
#include "client/report/framework/prices.h"

/* Later threads take turns on these, or on the machine's own if it has more. */
#define LEAST_CORES 64
#define HUGE_PAGE_SHIFT 21
#define STREAM_BITS 10
#define RESIDENT_BITS 12
#define RECENT_MISS_BITS 8
#define SHORTEST_SWEEP 4

struct caches {
	struct ranked *first, *second;
};

struct stream {
	const struct tracerd_instruction *instruction;
	uint64_t address, sweep_start, previous_start;
	int64_t stride;
	uint32_t length; /* of the sweep */
};

/* A line since it was last fetched. */
struct resident {
	uint64_t tag, used;
	struct cost *fetcher;
};

struct core {
	struct caches real, padded;
	struct ranked *tlb, *huge_tlb;
	uint64_t last_tag, last_page;
	uint64_t next_lane;
	uint32_t adjoining_lanes; /* of the gather so far; 0 once one does not adjoin */
	struct stream streams[1 << STREAM_BITS];
	struct resident residents[1 << RESIDENT_BITS];
	uint64_t recent_misses[1 << RECENT_MISS_BITS];
};

struct simulation {
	struct trace *trace;
	const struct layout *layout;
	unsigned line_shift, page_shift;
	struct dense cores; /* pointers */
	struct core *core;
	uint32_t space;
	struct ranked *last; /* NULL if the second level is the last */
	struct paging paging;
};

static struct ranked *cache_like(const struct layout *layout, const struct unit *unit)
{
	if (!unit)
		return NULL;

	uint32_t ways = MIN(layout_ways(layout, unit), RANKED_MAX_WAYS);

	return ranked_new(MAX(layout_entries(layout, unit) / MAX(ways, 1), 1), MAX(ways, 1));
}

static struct ranked *level_of(const struct simulation *simulation, enum level level)
{
	return cache_like(simulation->layout, layout_unit(simulation->layout, 0, level));
}

static inline uint64_t scramble(uint64_t number)
{
	return number * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static inline bool hits(const struct ranked *cache, uint64_t tag)
{
	return cache && ranked_access(cache, tag);
}

static inline uint64_t tag_in_space(const struct simulation *simulation, uint64_t number)
{
	return number ^ (uint64_t)simulation->space << TAG_SPACE_SHIFT;
}

/* Changes the bits that choose a set, by those above `shift`. Distinct tags stay distinct. */
static inline uint64_t spread(uint64_t tag, unsigned shift, unsigned from)
{
	return tag ^ (scramble(tag >> shift) << from & ((UINT64_C(1) << shift) - 1));
}

/* Real TLBs hash their sets, or have many ways. */
static inline uint64_t tlb_tag(uint64_t page)
{
	return spread(page, 7, 0);
}

static void forget_page(void *context, uint64_t page)
{
	const struct simulation *simulation = context;

	FOR_EACH_ITEM (struct core *, core, simulation->cores.items, simulation->cores.count) {
		if (!*core || !(*core)->tlb)
			continue;
		ranked_invalidate((*core)->tlb, tlb_tag(tag_in_space(simulation, page)));
		(*core)->last_tag = (*core)->last_page = 0;
	}
}

struct simulation *simulation_new(struct trace *trace)
{
	struct simulation *simulation = SCOPE_NEW(struct simulation, 1);
	const struct layout *layout = layout_of_trace(trace->header, trace_topology(trace),
						      trace->line_size, trace->page_size);
	const struct unit *last = layout_last_level(layout);

	*simulation = (struct simulation){
		trace,
		layout,
		__builtin_ctzll(trace->line_size),
		.page_shift = __builtin_ctzll(MAX(trace->page_size, trace->line_size)),
	};
	paging_init(&simulation->paging, trace, simulation->page_shift);
	simulation->paging.forget = forget_page;
	simulation->paging.context = simulation;
	if (last->level > LEVEL_L2)
		simulation->last = cache_like(layout, last);
	return simulation;
}

void simulation_switch(struct simulation *simulation, const struct tracerd_batch *batch)
{
	const struct layout *layout = simulation->layout;
	struct core **core = DENSE_AT(&simulation->cores, struct core *,
				      batch->thread % MAX(layout->cores->len, LEAST_CORES));

	if (!*core) {
		enum level tlb = layout_unit(layout, 0, LEVEL_STLB) ? LEVEL_STLB : LEVEL_DTLB;

		*core = SCOPE_NEW(struct core, 1);
		(*core)->real = (struct caches){level_of(simulation, LEVEL_L1D),
						level_of(simulation, LEVEL_L2)};
		(*core)->padded = (struct caches){level_of(simulation, LEVEL_L1D),
						  level_of(simulation, LEVEL_L2)};
		(*core)->tlb = level_of(simulation, tlb);
		(*core)->huge_tlb = level_of(simulation, tlb);
	}
	simulation->core = *core;
	simulation->space = batch->space;
}

/* Outer caches go by physical addresses, in which the kernel scatters pages. */
static inline uint64_t physical(const struct simulation *simulation, uint64_t tag)
{
	unsigned within = simulation->page_shift - simulation->line_shift;

	return spread(tag, within + 5, within);
}

/* How many levels miss, given that the first does. */
static unsigned depth_of_miss(struct simulation *simulation, uint64_t tag)
{
	return hits(simulation->core->real.second, tag) ? 1 : hits(simulation->last, tag) ? 2 : 3;
}

static uint64_t price_of(unsigned depth, bool is_streamed)
{
	if (is_streamed)
		return PRICE_STREAMED_L1_MISS + (depth > 1) * PRICE_STREAMED_L2_MISS +
		       (depth > 2) * PRICE_STREAMED_LAST_MISS;
	return PRICE_L1_MISS + (depth > 1) * PRICE_L2_MISS + (depth > 2) * PRICE_LAST_MISS;
}

static uint64_t *recent_miss(struct core *core, uint64_t tag)
{
	return &core->recent_misses[scramble(tag) % G_N_ELEMENTS(core->recent_misses)];
}

/* A prefetcher follows lines that miss one after another, or nearly. */
static bool continues_stream(struct core *core, uint64_t tag)
{
	for (uint64_t distance = 1; distance <= 2; distance++)
		if (*recent_miss(core, tag - distance) == tag - distance ||
		    *recent_miss(core, tag + distance) == tag + distance)
			return true;
	return false;
}

static void retire(struct resident *resident)
{
	if (!resident->fetcher)
		return;
	resident->fetcher->at[TALLY_LINES]++;
	resident->fetcher->at[TALLY_USED] += __builtin_popcountll(resident->used);
	resident->fetcher = NULL;
}

static void translate(struct simulation *simulation, uint64_t line, struct cost *cost)
{
	struct core *core = simulation->core;
	uint64_t address = line << simulation->line_shift;
	uint64_t page = tag_in_space(simulation, address >> simulation->page_shift);

	if (page == core->last_page || !core->tlb)
		return;
	core->last_page = page;
	if (hits(core->tlb, tlb_tag(page)))
		return;

	bool huge_walks =
		!hits(core->huge_tlb, tag_in_space(simulation, address >> HUGE_PAGE_SHIFT));
	bool is_huge = paging_is_huge(&simulation->paging, simulation->space, address);

	cost->at[TALLY_HUGE_PAGE_WALKS] += huge_walks;
	cost->at[TALLY_PAGE_WALKS] += huge_walks || !is_huge;
	cost->at[TALLY_REFAULTS] +=
		paging_touch(&simulation->paging, simulation->space, address) && !is_huge;
}

static void fetch(struct simulation *simulation, uint64_t line, struct resident *resident,
		  struct cost *cost)
{
	struct core *core = simulation->core;
	uint64_t tag = tag_in_space(simulation, line), padded = spread(tag, 6, 0);
	bool misses = !hits(core->real.first, tag),
	     padded_misses = !hits(core->padded.first, padded);

	translate(simulation, line, cost);
	if (G_LIKELY(!misses && !padded_misses))
		return;

	unsigned depth = misses ? depth_of_miss(simulation, physical(simulation, tag)) : 0;
	bool is_streamed = continues_stream(core, tag);

	*recent_miss(core, tag) = tag;
	/* The last level hashes its addresses already. */
	if (padded_misses) {
		cost->at[TALLY_PADDED_L1_MISSES]++;
		cost->at[TALLY_PADDED_CYCLES] += price_of(
			hits(core->padded.second, physical(simulation, padded)) ? 1 : MAX(depth, 2),
			is_streamed);
	}
	if (!misses)
		return;
	cost->at[TALLY_L1_MISSES]++;
	cost->at[TALLY_L2_MISSES] += depth > 1;
	cost->at[TALLY_LAST_MISSES] += depth > 2;
	cost->at[TALLY_CACHE_CYCLES] += price_of(depth, is_streamed);
	cost->at[TALLY_STREAMED_CYCLES] += price_of(depth, true);
	retire(resident);
	*resident = (struct resident){tag, .fetcher = cost};
}

static inline void touch(struct simulation *simulation, uint64_t first, uint64_t last,
			 struct cost *cost)
{
	struct core *core = simulation->core;
	unsigned shift = simulation->line_shift;
	uint64_t tag = tag_in_space(simulation, first >> shift),
		 within = (UINT64_C(1) << shift) - 1;
	struct resident *resident = &core->residents[scramble(tag) % G_N_ELEMENTS(core->residents)];

	if (tag != core->last_tag)
		fetch(simulation, first >> shift, resident, cost);
	core->last_tag = tag;
	if (resident->tag == tag)
		resident->used |=
			UINT64_MAX << ((first & within) << 6 >> shift) &
			UINT64_MAX >> (63 - (((((last & within) + 1) << 6) - 1) >> shift));
}

static void end_sweep(struct simulation *simulation, struct stream *stream, struct cost *cost)
{
	uint64_t shift = MIN(stream->sweep_start - stream->previous_start,
			     stream->previous_start - stream->sweep_start);

	cost->at[TALLY_SWEEPS]++;
	cost->at[TALLY_SHIFTED_SWEEPS] += shift && shift < simulation->trace->line_size;
	stream->previous_start = stream->sweep_start;
}

static inline void follow_stream(struct simulation *simulation, const struct tracerd_record *access,
				 struct cost *cost)
{
	struct stream *stream =
		&simulation->core->streams[access->instruction->index % (1 << STREAM_BITS)];
	int64_t stride = (int64_t)(access->address - stream->address);

	if (G_UNLIKELY(stream->instruction != access->instruction)) {
		*stream = (struct stream){access->instruction, .address = access->address};
		return;
	}
	/* Also the write of an instruction that has just read there. */
	if (!stride) {
		cost->at[TALLY_STRIDED] += stream->length > 0;
		return;
	}
	if (stride == stream->stride) {
		cost->at[TALLY_STRIDED]++;
		cost->stride = stride;
		stream->length++;
	} else {
		if (stream->length >= SHORTEST_SWEEP - 2)
			end_sweep(simulation, stream, cost);
		stream->sweep_start = stream->address;
		stream->stride = stride;
		stream->length = 0;
	}
	stream->address = access->address;
}

static void follow_lane(struct core *core, const struct tracerd_record *lane, struct cost *cost)
{
	cost->at[TALLY_LANES]++;
	if (lane->flags & TRACERD_RECORD_FIRST_LANE) {
		core->adjoining_lanes = 1;
	} else if (core->adjoining_lanes && lane->address == core->next_lane) {
		cost->at[TALLY_ADJOINING_LANES] += 1 + (core->adjoining_lanes++ == 1);
	} else {
		/* Those that were counted are taken back. */
		if (core->adjoining_lanes > 1)
			cost->at[TALLY_ADJOINING_LANES] -=
				MIN(core->adjoining_lanes, cost->at[TALLY_ADJOINING_LANES]);
		core->adjoining_lanes = 0;
	}
	core->next_lane = lane->address + lane->size;
}

void simulation_access(struct simulation *simulation, const struct tracerd_record *access,
		       struct cost *cost)
{
	uint64_t within = simulation->trace->line_size - 1,
		 end = access->address + access->size - 1;

	if (G_UNLIKELY(access->flags & TRACERD_RECORD_LANE))
		follow_lane(simulation->core, access, cost);
	follow_stream(simulation, access, cost);
	for (uint64_t first = access->address; access->size && first <= end;) {
		uint64_t last = MIN(first | within, end);

		touch(simulation, first, last, cost);
		if (G_LIKELY(last == end))
			break;
		first = last + 1;
	}
}

void simulation_event(struct simulation *simulation, const struct tracerd_record *event)
{
	paging_follow(&simulation->paging, simulation->space, event);
}

void simulation_finish(struct simulation *simulation)
{
	FOR_EACH_ITEM (struct core *, core, simulation->cores.items, simulation->cores.count)
		for (size_t i = 0; *core && i < G_N_ELEMENTS((*core)->residents); i++)
			retire(&(*core)->residents[i]);
}
