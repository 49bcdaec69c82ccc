#include "daemon/worker/engines/x86/translate/hot_paths.h"

#include "daemon/worker/engines/x86/translate/blocks.h"

/* By then the code has run some thousands of times, which pays for translating it again. */
#define HOT_SAMPLES 8
#define BUSY_EXIT_SAMPLES 16
/* Each sample wakes the main thread, so they get rarer while they show little to do. */
#define MAX_BACKOFF 16
#define COLD_LEGS_TO_CARE 8
/* Trees multiply code, which must stay in the CPU's caches. */
#define MAX_LIMBS 32
#define LATEST_FORK 40
/* Beyond these, a look in the table is as quick. */
#define MAX_TARGETS 4
/* Counting pays for its mark only in a loop with this many runs. */
#define LONG_LOOP_RUNS 32

struct sample {
	struct cache *cache;
	struct thread *thread;
	unsigned count;
	struct leg {
		uint64_t first_path;
		unsigned instructions;
	} legs[SAMPLE_WORDS];
};

static void find_legs(struct sample *sample, const uint64_t *words)
{
	const struct writer *writer = sample->thread->tracer->job->writer;

	sample->count = 0;
	for (size_t at = 0; at < SAMPLE_WORDS; at += 1 + run_values(words[at])) {
		int length = is_mark(words[at]) ? 0 : writer_run_length(writer, words[at]);

		if (length > 0)
			sample->legs[sample->count++] =
				(struct leg){run_path(words[at]) + 1 - length, length};
	}
}

/* NULL where the route is broken. A limb lasts only until its entry is translated again. */
static struct limb *limb_of(const struct sample *sample, unsigned leg)
{
	return g_hash_table_lookup(sample->cache->limbs,
				   GSIZE_TO_POINTER(sample->legs[leg].first_path));
}

static enum block_start start_at(const struct sample *sample, uint64_t pc, uint64_t own_pc)
{
	const struct entry *entry =
		g_hash_table_lookup(sample->cache->entries[FLAVOUR_LOGGING], &pc);

	if (!entry || entry->kind == ENTRY_MISSING)
		return START_NONE;
	return entry->is_hot || pc == own_pc ? START_OF_HOT_BLOCK : START_OF_BLOCK;
}

/* From this leg on. Returns false if the sample does not show enough of it. */
static bool find_route(const struct sample *sample, unsigned leg, struct route *route)
{
	for (; leg < sample->count && route->count < G_N_ELEMENTS(route->pcs); leg++) {
		const struct limb *limb = limb_of(sample, leg);

		if (!limb)
			break;
		for (unsigned i = 0;
		     i < sample->legs[leg].instructions && route->count < G_N_ELEMENTS(route->pcs);
		     i++)
			route->pcs[route->count++] = limb->pcs[i];
	}
	for (unsigned i = MAX(route->fork, 1); i < route->count; i++)
		route->starts[i] = start_at(sample, route->pcs[i], route->pcs[0]);
	return leg < sample->count;
}

/* Returns the last leg that it has dealt with. */
static unsigned heat_block(const struct sample *sample, unsigned leg, struct entry *entry)
{
	struct route route;

	if (++entry->heat < HOT_SAMPLES)
		return leg;
	route = (struct route){0};
	if (!find_route(sample, leg, &route))
		return leg;
	/* A later sample will show where a block leads that has only just been replaced. */
	if (route.count < G_N_ELEMENTS(route.pcs) && entry->heat < 2 * HOT_SAMPLES)
		return leg;
	blocks_retranslate(sample->cache, sample->thread, entry, &route);
	/* Those that it now covers must become hot again by another way in. */
	for (unsigned covered = sample->legs[leg].instructions;
	     leg + 1 < sample->count && entry->limbs && covered < entry->limbs->count;) {
		struct limb *limb = limb_of(sample, ++leg);

		covered += sample->legs[leg].instructions;
		if (limb)
			limb->entry->heat = 0;
	}
	return leg;
}

/* The run has the same word as one that took the exit if it goes on to such a target. */
static bool goes_on_to(const struct limb *limb, unsigned fork, uint64_t pc)
{
	for (const struct limb *other = limb->entry->limbs; other; other = other->next)
		if ((other == limb || (other->parent == limb && other->fork == fork)) &&
		    other->pcs[fork] == pc)
			return true;
	return false;
}

/* Counts for an indirect branch's commonest target, if that has over a third of the votes. */
static void vote(struct limb_exit *way, uint64_t target)
{
	if (!way->heat)
		way->pc = target;
	way->heat = way->pc == target ? MIN(way->heat + 2, UINT8_MAX) : way->heat - 1;
}

/* Returns whether it has tried to grow a limb. */
static bool heat_exit(const struct sample *sample, unsigned leg, struct limb *limb)
{
	unsigned fork = sample->legs[leg].instructions;
	struct limb_exit *way = &limb->exits[fork - 1];

	if (!way->site || way->targets >= MAX_TARGETS || (!way->targets && fork > LATEST_FORK) ||
	    limb->entry->limb_count >= MAX_LIMBS || leg + 1 == sample->count)
		return false;

	/* A signal or a stop can end a run here too, and then it goes on elsewhere. */
	const struct limb *next = limb_of(sample, leg + 1);

	if (!next || goes_on_to(limb, fork, next->pcs[0]))
		return false;
	if (way->targets || way->pc == next->pcs[0])
		vote(way, next->pcs[0]);
	if (way->pc != next->pcs[0] || way->heat < 2 * BUSY_EXIT_SAMPLES)
		return false;

	struct route route = {.fork = fork, .is_closed = fork > LATEST_FORK};

	if (!find_route(sample, leg, &route) || route.count < G_N_ELEMENTS(route.pcs))
		return false;
	if (route.is_closed)
		route.count = fork + 1;
	blocks_grow(sample->cache, sample->thread, limb, &route);
	return true;
}

/* How many legs from this one on are the same. */
static unsigned repeats_of(const struct sample *sample, unsigned leg)
{
	const struct leg *first = &sample->legs[leg], *last = first;

	while (last < sample->legs + sample->count && last->first_path == first->first_path &&
	       last->instructions == first->instructions)
		last++;
	return last - first;
}

/* Returns whether there is more to expect from the next sample. */
static bool use_sample(const struct sample *sample)
{
	unsigned cold = 0;
	bool has_grown = false;

	for (unsigned leg = 0; leg < sample->count && !cache_is_full(sample->cache); leg++) {
		struct limb *limb = limb_of(sample, leg);

		if (!limb)
			continue;
		if (!limb->entry->is_hot) {
			cold++;
			leg = heat_block(sample, leg, limb->entry);
		} else if (limb->may_be_loop && sample->legs[leg].instructions == limb->count &&
			   repeats_of(sample, leg) >= LONG_LOOP_RUNS) {
			blocks_retranslate_as_loop(sample->cache, sample->thread, limb);
		} else {
			has_grown |= heat_exit(sample, leg, limb);
		}
	}
	return has_grown || cold >= COLD_LEGS_TO_CARE;
}

void hot_paths_update(struct guest *guest)
{
	struct ring *ring = guest->ring;

	if (!ring->has_sample)
		return;

	struct sample sample;

	sample.thread = guest->thread;
	sample.cache = &host_of(guest->thread)->cache;
	find_legs(&sample, ring->sample);
	ring->backoff = use_sample(&sample) ? 0 : MIN(ring->backoff + 1, MAX_BACKOFF);
	ring->has_sample = false;
}
