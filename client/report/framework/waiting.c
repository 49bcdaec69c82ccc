#include "client/report/framework/waiting.h"

#include "client/report/framework/output.h"
#include "client/report/framework/x86/idle.h"

#include <sys/syscall.h>

/* Laps that must repeat before any is called waiting. */
#define QUIET_LAPS 4
/* A lap repeats the last if at most one run in this many is new: pollers read clocks too. */
#define RUNS_PER_NOVELTY 8
/* A progress engine polls some things only in one lap of several. */
#define POLLING_LAPS 32
#define LONGEST_LAP 2048
#define REMEMBERED_BITS 10
/* With one, two tokens of a short lap could push each other out for ever. */
#define REMEMBERED_WAYS 4
/* Only a path that has run so often is decoded, and so many idle ones in a row begin a lap. */
#define RUNS_BEFORE_DECODING 32
#define IDLE_RUNS 8
#define YIELD_TOKEN 1

/* What shows that a loop waits. */
enum sign {
	SIGN_NONE,
	SIGN_IDLE,
	SIGN_PAUSE,
	SIGN_POLL, /* or a yield */
};

struct path {
	uint32_t accesses;
	uint32_t read_values, written_values; /* a bit for each that is an operand's base */
	uint8_t values, runs;
	bool pauses, is_idle;
};

/* A token stands for a path with its values. */
struct remembered {
	uint64_t token;
	uint32_t lap;
	bool repeats; /* it was in an earlier lap too */
};

struct laps {
	uint64_t anchor; /* the token that begins each lap; 0 outside a loop that may wait */
	const struct tracerd_instruction *at;
	enum sign sign; /* the anchor's */
	uint32_t number, runs, novelties, quiet, idle_runs;
	struct remembered *remembered;
};

struct place_count {
	const struct tracerd_instruction *at;
	uint64_t instructions;
};

struct waiting {
	struct trace *trace;
	struct dense paths, threads;
	struct dense shared; /* by space: a GTree of the writable ranges that are shared, or NULL */
	uint64_t shared_start, shared_end; /* around all of those */
	struct table places;
	struct place_count *place; /* the latest */
	uint64_t all_accesses, accesses, instructions;
	struct tracerd_batch batch;
	struct dense records;
};

struct waiting *waiting_new(struct trace *trace)
{
	struct waiting *waiting = SCOPE_NEW(struct waiting, 1);

	waiting->trace = trace;
	waiting->shared_start = UINT64_MAX;
	return waiting;
}

static G_GNUC_NO_INLINE void study(struct path *path, const struct tracerd_record *run)
{
	const struct tracerd_block *block = run->block;

	if (path->runs++) {
		path->is_idle = path->runs == RUNS_BEFORE_DECODING;
		for (size_t i = 0; path->is_idle && i < run->size; i++)
			path->is_idle = computes_nothing(block->instructions[i]);
		return;
	}

	struct block described;

	reader_block(block, &described);

	const struct block_instruction *last = &described.instructions[run->size - 1];
	const uint32_t *counts = block->fixed[run->size - 1].count;

	path->values = last->values_end;
	path->accesses = counts[0] + counts[1];
	for (size_t i = 0; i < run->size; i++)
		path->pauses |= is_pause(block->instructions[i]);
	FOR_EACH_ITEM (const struct block_operand, operand, described.operands, last->operands_end)
		if (operand->base < path->values)
			*(operand->kind == TRACERD_WRITE ? &path->written_values
							 : &path->read_values) |= 1U
										  << operand->base;
}

static bool is_any_shared(struct waiting *waiting, uint32_t space, uint32_t which,
			  const uint64_t *values)
{
	for (; which; which &= which - 1) {
		uint64_t address = values[__builtin_ctz(which)];

		if (address < waiting->shared_start || address >= waiting->shared_end)
			continue;

		GTree *ranges = *DENSE_AT(&waiting->shared, GTree *, space);

		if (ranges && ranges_at(ranges, address))
			return true;
	}
	return false;
}

static uint64_t token_of(const struct tracerd_record *run, const struct path *path)
{
	uint64_t token = record_path(run);

	for (unsigned i = 0; i <= path->values; i++) {
		token = (token ^ (i ? record_values(run)[i - 1] : 0)) *
			UINT64_C(0x9e3779b97f4a7c15);
		token ^= token >> 29;
	}
	return token | 2;
}

/* The token's place, or else the stalest that it could take. */
static struct remembered *recall(struct laps *laps, uint64_t token)
{
	laps->remembered = laps->remembered ?: SCOPE_NEW(struct remembered, 1 << REMEMBERED_BITS);

	struct remembered *ways =
		&laps->remembered[token >> (64 - REMEMBERED_BITS) & -REMEMBERED_WAYS];
	struct remembered *stalest = ways;

	FOR_EACH_ITEM (struct remembered, way, ways, REMEMBERED_WAYS) {
		if (way->token == token)
			return way;
		if (way->lap < stalest->lap)
			stalest = way;
	}
	return stalest;
}

/* Returns whether this is a part of a wait. With a sign, laps may be counted from it. */
static bool follow_lap(struct laps *laps, uint64_t token, enum sign sign)
{
	struct remembered *seen = recall(laps, token);

	if (token == laps->anchor) {
		laps->quiet = laps->novelties * RUNS_PER_NOVELTY <= laps->runs
				      ? MIN(laps->quiet + 1, 2 * QUIET_LAPS)
				      : laps->quiet / 2;
		laps->number++;
		laps->runs = laps->novelties = 0;
	} else if (sign && (!laps->anchor || (seen->token == token && seen->lap == laps->number &&
					      !seen->repeats))) {
		*laps = (struct laps){token, .sign = sign,
				      .number = laps->number + POLLING_LAPS + 1,
				      .idle_runs = laps->idle_runs, .remembered = laps->remembered};
	}
	if (seen->token != token || seen->lap != laps->number)
		*seen = (struct remembered){
			token, laps->number,
			seen->token == token &&
				laps->number - seen->lap <=
					(laps->sign == SIGN_POLL ? POLLING_LAPS : 1)};
	laps->novelties += !seen->repeats;
	if (++laps->runs > LONGEST_LAP)
		laps->anchor = 0;
	return seen->repeats && laps->quiet >= QUIET_LAPS;
}

static void count_wait(struct waiting *waiting, struct laps *laps, const struct path *path,
		       const struct tracerd_record *run)
{
	laps->at = laps->at ?: run->block->instructions[0];
	if (!waiting->place || waiting->place->at != laps->at)
		waiting->place = TABLE_ROW(&waiting->places, &(struct place_count){.at = laps->at},
					   instructions);
	waiting->place->instructions += run->size;
	waiting->instructions += run->size;
	waiting->accesses += path->accesses;
}

static inline bool run_waits(struct waiting *waiting, struct laps *laps, uint32_t space,
			     const struct tracerd_record *run)
{
	struct path *path = DENSE_AT(&waiting->paths, struct path, record_path(run));

	if (G_UNLIKELY(path->runs < RUNS_BEFORE_DECODING))
		study(path, run);
	waiting->all_accesses += path->accesses;
	laps->idle_runs = (laps->idle_runs + 1) * path->is_idle;

	bool polls = G_UNLIKELY(waiting->shared_end) &&
		     is_any_shared(waiting, space, path->read_values, record_values(run));
	enum sign sign = polls				? SIGN_POLL
			 : path->pauses			? SIGN_PAUSE
			 : laps->idle_runs >= IDLE_RUNS ? SIGN_IDLE
							: SIGN_NONE;

	if (G_LIKELY(!(sign | laps->anchor)))
		return false;
	/* A loop that computes, or that writes for others to see, does something. */
	if (!path->is_idle && !path->pauses &&
	    ((laps->anchor && laps->sign == SIGN_IDLE) ||
	     is_any_shared(waiting, space, path->written_values, record_values(run)))) {
		laps->anchor = 0;
		return false;
	}
	if (!follow_lap(laps, token_of(run, path), sign))
		return false;
	count_wait(waiting, laps, path, run);
	return true;
}

static void note_range(struct waiting *waiting, uint32_t space, struct range range)
{
	GTree **ranges = DENSE_AT(&waiting->shared, GTree *, space);

	if (range.value) {
		*ranges = *ranges ?: address_tree_new(g_free);
		waiting->shared_start = MIN(waiting->shared_start, range.start);
		waiting->shared_end = MAX(waiting->shared_end, range.end);
	}
	if (*ranges)
		ranges_set(*ranges, range);
}

static void follow_event(struct waiting *waiting, struct laps *laps, uint32_t space,
			 const struct tracerd_record *record)
{
	const uint32_t shared = TRACERD_MAPPING_SHARED | TRACERD_MAPPING_WRITE;
	const uint64_t *fields = record->event->fields;
	const struct tracerd_mapping *mapping =
		record->kind == TRACERD_MAP
			? tracerd_reader_mapping(waiting->trace->reader, fields[0])
			: NULL;

	if (mapping)
		note_range(waiting, space,
			   (struct range){mapping->start, mapping->end,
					  (mapping->flags & shared) == shared ? mapping : NULL});
	else if (record->kind == TRACERD_UNMAP)
		note_range(waiting, space,
			   (struct range){fields[0], end_of(fields[0], fields[1]), NULL});
	else if (record->kind == TRACERD_SYSCALL && fields[0] == SYS_sched_yield)
		follow_lap(laps, YIELD_TOKEN, SIGN_POLL);
}

const struct tracerd_batch *waiting_filter(struct waiting *waiting,
					   const struct tracerd_batch *batch)
{
	struct laps *laps = DENSE_AT(&waiting->threads, struct laps, batch->thread);
	struct tracerd_record *kept = NULL; /* until a run waits, nothing is copied */
	size_t count = 0;
	bool waits = false;

	FOR_EACH_RECORD (record, batch) {
		if (record->kind == TRACERD_BLOCK) {
			waits = run_waits(waiting, laps, batch->space, record);
		} else if (G_UNLIKELY(record_is_event(record))) {
			follow_event(waiting, laps, batch->space, record);
			waits = false;
		}
		if (G_UNLIKELY(waits && !kept)) {
			DENSE_AT(&waiting->records, struct tracerd_record, batch->count);
			count = record - batch->records;
			kept = memcpy(waiting->records.items, batch->records,
				      count * sizeof(*kept));
		} else if (G_UNLIKELY(kept) && !waits) {
			kept[count++] = *record;
		}
	}
	if (!kept)
		return batch;
	waiting->batch = *batch;
	waiting->batch.records = kept;
	waiting->batch.count = count;
	return &waiting->batch;
}

void waiting_scale(void *state, struct scaler *scaler)
{
	struct waiting *waiting = state;

	SCALE(scaler, &waiting->all_accesses);
	SCALE(scaler, &waiting->accesses);
	SCALE(scaler, &waiting->instructions);
	SCALE_ROWS(scaler, &waiting->places, struct place_count, instructions);
}

json_t *waiting_to_json(struct waiting *waiting)
{
	const struct place_count *most = NULL;

	FOR_EACH_ROW (const struct place_count, place, &waiting->places)
		if (!most || place->instructions > most->instructions)
			most = place;
	if (!most || !waiting->instructions)
		return NULL;
	return json_pack("{s:I s:I s:f s:o}", "instructions", (json_int_t)waiting->instructions,
			 "accesses", (json_int_t)waiting->accesses, "share",
			 (double)waiting->accesses / MAX(waiting->all_accesses, 1), "place",
			 place_to_json(place_of(waiting->trace->program, most->at)));
}

void waiting_print(const json_t *result, FILE *out)
{
	const json_t *row = json_at(result, "waiting");

	if (row)
		print_line(out,
			   "Waiting: %s accesses (%.1f%% of all) spin, most at %s in %s. They are "
			   "left "
			   "out below.",
			   count_text(json_count_at(row, "accesses")),
			   100 * json_number_value(json_at(row, "share")),
			   json_text_at(row, "place.location"),
			   json_text_at(row, "place.function"));
}
