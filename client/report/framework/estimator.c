#include "client/report/framework/estimator.h"

#include "client/report/framework/intervals.h"
#include "client/report/framework/pace.h"

#include <inttypes.h>

/* The warm-up is this part of a burst's planned time, or of the shortest of the last few bursts. */
#define WARM_UP_DIVISOR 4
#define RECENT_BURSTS 4
#define LEAST_WARM_UP 20000
#define ENOUGH_BURSTS 30

struct estimate {
	void (*scale)(void *state, struct scaler *scaler);
	void *state;
	bool warms;
	struct scaler scaler;
	uint64_t bursts;		  /* that had something to count */
	double doubts;			  /* the sum of their paces' */
	double owed_ns;			  /* of the run, for which no burst stands yet */
	double covered_ns[SCALER_GROUPS]; /* and for which those of each group do */
};

struct burst {
	struct mix mix;
	uint64_t warm_up;      /* its instructions */
	uint64_t warm_at_time; /* 0 until a thread logs */
	uint64_t paced, paced_ns;
	bool is_warm;
};

struct estimator {
	struct trace *trace;
	GPtrArray *estimates;
	struct pacer pacer;
	/* The latest. It is weighed when the next begins, as it stands for half the time until
	 * then. */
	struct burst burst;
	uint64_t user_ns; /* at its end */
	uint64_t count, recent[RECENT_BURSTS];
};

struct estimator *estimator_new(struct trace *trace)
{
	struct estimator *estimator = SCOPE_NEW(struct estimator, 1);

	estimator->trace = trace;
	estimator->estimates = SCOPE_POINTERS();
	return estimator;
}

struct estimate *estimator_add(struct estimator *estimator,
			       void (*scale)(void *state, struct scaler *scaler), void *state,
			       bool warms)
{
	struct estimate *estimate = SCOPE_NEW(struct estimate, 1);

	*estimate = (struct estimate){scale, state, .warms = warms};
	g_ptr_array_add(estimator->estimates, estimate);
	return estimate;
}

static void act(struct estimate *estimate, int action, unsigned variant, double weight)
{
	struct scaler *scaler = &estimate->scaler;

	scaler->action = action;
	scaler->variant = variant;
	scaler->weight = weight;
	scaler->series_count = 0;
	estimate->scale(estimate->state, scaler);
}

static void weigh_for(struct estimate *estimate, const struct burst *burst, struct pace pace,
		      double later_ns)
{
	uint64_t counted = burst->mix.instructions - (estimate->warms ? burst->warm_up : 0);
	unsigned group = estimate->bursts % SCALER_GROUPS;
	double weight = 0;

	estimate->owed_ns += later_ns + pace.ns * (double)(burst->mix.instructions + burst->paced);
	if (counted && pace.ns) {
		weight = estimate->owed_ns / (pace.ns * (double)counted);
		estimate->covered_ns[group] += estimate->owed_ns;
		estimate->owed_ns = 0;
		estimate->bursts++;
		estimate->doubts += pace.doubt;
	}
	estimate->scaler.other_weight = weight * (1 + pace.doubt);
	act(estimate, SCALER_ADDS, group, weight);
}

static void weigh(struct estimator *estimator, uint64_t user_ns, bool is_last)
{
	const struct burst *burst = &estimator->burst;
	struct pace pace =
		pacer_judge(&estimator->pacer, &burst->mix, burst->paced, burst->paced_ns);
	double gap = (double)(user_ns - MIN(user_ns, estimator->user_ns));
	double own = is_last ? gap : gap / 2;

	FOR_EACH_POINTER (struct estimate, estimate, estimator->estimates) {
		estimate->scaler.is_last = is_last;
		weigh_for(estimate, burst, pace, own);
		estimate->owed_ns += gap - own;
	}
	if (burst->mix.instructions)
		estimator->recent[estimator->count++ % RECENT_BURSTS] = burst->mix.instructions;
	estimator->burst = (struct burst){0};
	estimator->user_ns = user_ns;
}

static bool has_warmed_up(const struct estimator *estimator, uint64_t time)
{
	const struct burst *burst = &estimator->burst;
	uint64_t shortest = UINT64_MAX;

	for (size_t i = 0; i < RECENT_BURSTS; i++)
		shortest = MIN(shortest, estimator->recent[i]);
	return burst->mix.instructions >= MAX(shortest / WARM_UP_DIVISOR, LEAST_WARM_UP) ||
	       (burst->warm_at_time && time >= burst->warm_at_time);
}

static void end_warm_up(struct estimator *estimator)
{
	estimator->burst.is_warm = true;
	estimator->burst.warm_up = estimator->burst.mix.instructions;
	FOR_EACH_POINTER (struct estimate, estimate, estimator->estimates)
		if (estimate->warms)
			act(estimate, SCALER_DISCARDS, 0, 0);
}

bool estimator_follow(struct estimator *estimator, const struct tracerd_batch *batch)
{
	struct burst *burst = &estimator->burst;
	bool has_begun = false;

	if (!burst->is_warm && batch->count > batch->events &&
	    has_warmed_up(estimator, batch->time))
		end_warm_up(estimator);
	FOR_EACH_RECORD (record, batch) {
		if (record->kind == TRACERD_BLOCK) {
			pacer_count(&estimator->pacer, record, &burst->mix);
		} else if (record->kind == TRACERD_BURST_START) {
			weigh(estimator, record->event->fields[1], false);
			has_begun = true;
		} else if (record->kind == TRACERD_WINDOW_START && !burst->warm_at_time) {
			burst->warm_at_time =
				batch->time + record->event->fields[1] / WARM_UP_DIVISOR;
		} else if (record->kind == TRACERD_BURST_END) {
			estimator->user_ns = record->event->fields[1];
			burst->paced = record->event->fields[2];
			burst->paced_ns = record->event->fields[3];
		}
	}
	return has_begun;
}

void estimator_finish(struct estimator *estimator)
{
	struct trace *trace = estimator->trace;

	weigh(estimator, json_count_at(trace->footer, "user_ns"), true);
	FOR_EACH_POINTER (struct estimate, estimate, estimator->estimates)
		act(estimate, SCALER_RESTORES, VARIANT_WHOLE, 1);
	if (estimator->count < ENOUGH_BURSTS)
		trace_warn(
			trace,
			"%" PRIu64 " burst%s too few to go by; for %d or more, trace for longer or "
			"with a higher --overhead, or use --mode exact",
			estimator->count, estimator->count == 1 ? " is" : "s are", ENOUGH_BURSTS);
}

json_t *estimate_result(struct estimate *estimate, json_t *(*finish)(void *state, GError **error),
			GError **error)
{
	g_autoptr(json_t) variants = json_array();
	unsigned groups = MIN(estimate->bursts, SCALER_GROUPS);
	double all = 0;

	act(estimate, SCALER_RESTORES, VARIANT_WHOLE, 1);

	json_t *result = finish(estimate->state, error);

	act(estimate, SCALER_RESTORES, VARIANT_OTHER_PACE, 1);
	json_array_append_new(variants, finish(estimate->state, NULL) ?: json_null());
	for (unsigned group = 0; group < groups; group++)
		all += estimate->covered_ns[group];
	/* The program's time is known, so the other groups stand for all of it. */
	for (unsigned group = 0; group < groups && groups > 1; group++) {
		act(estimate, SCALER_RESTORES, group,
		    all / MAX(all - estimate->covered_ns[group], 1));
		json_array_append_new(variants, finish(estimate->state, NULL) ?: json_null());
	}
	intervals_add(result, variants,
		      (struct sampling){estimate->bursts,
					estimate->doubts / (double)MAX(estimate->bursts, 1)});
	act(estimate, SCALER_DISCARDS, 0, 0);
	return result;
}
