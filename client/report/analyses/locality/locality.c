#include "client/report/analyses/locality/simulate.h"
#include "proto/reader.h"

size_t locality_rows;

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct locality *locality = SCOPE_NEW(struct locality, 1);

	locality->trace = trace;
	locality->simulation = trace->exact ? simulation_new(trace) : NULL;
	return locality;
}

static inline void take_access(struct locality *locality, const struct tracerd_batch *batch,
			       const struct tracerd_record *access)
{
	const struct object *object = field_of(locality->trace->objects, batch, access);
	struct cost **latest =
		DENSE_AT(&locality->latest, struct cost *, access->instruction->index);

	if (G_UNLIKELY(!*latest || (*latest)->object != object))
		*latest = TABLE_ROW(&locality->costs,
				    (&(struct cost){access->instruction, .object = object}), at);
	(*latest)->at[TALLY_ACCESSES]++;
	(*latest)->at[TALLY_WRITES] += access->kind == TRACERD_WRITE;
	if (locality->simulation)
		simulation_access(locality->simulation, access, *latest);
}

static void take_run(struct locality *locality, const struct tracerd_record *run)
{
	struct path_runs *path = DENSE_AT(&locality->paths, struct path_runs, record_path(run));

	*path = (struct path_runs){run->block, run->size, path->runs + 1};
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct locality *locality = state;

	if (locality->simulation)
		simulation_switch(locality->simulation, batch);
	FOR_EACH_RECORD (record, batch) {
		if (record_is_read_or_write(record))
			take_access(locality, batch, record);
		else if (record->kind == TRACERD_BLOCK && locality->simulation)
			take_run(locality, record);
		else if (record_is_event(record) && locality->simulation)
			simulation_event(locality->simulation, record);
	}
	return true;
}

static void skip(void *state, const struct tracerd_batch *batch)
{
	struct locality *locality = state;

	if (!locality->simulation || !batch->events)
		return;
	simulation_switch(locality->simulation, batch);
	FOR_EACH_RECORD (record, batch)
		if (record_is_event(record))
			simulation_event(locality->simulation, record);
}

static void scale(void *state, struct scaler *scaler)
{
	struct locality *locality = state;

	if (scaler->is_last)
		simulation_finish(locality->simulation);
	SCALE_ROWS(scaler, &locality->costs, struct cost, at);
	SCALE_MEMBERS(scaler, &locality->paths, struct path_runs, runs);
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct locality *locality = state;
	json_t *result = json_pack("{s:[]}", "findings");

	if (locality->simulation)
		simulation_finish(locality->simulation);
	costs_report(locality, result);
	warn_of_few_samples(locality->trace, json_count_at(result, "accesses"));
	if (locality->simulation)
		advice_report(locality, result);
	return result;
}

struct analysis locality_analysis = {
	.name = "locality",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_WORK | ANALYSIS_WARMS,
	.want = TRACERD_WANT_ACCESSES | TRACERD_WANT_BLOCKS | WANT_RUNS,
	.start = start,
	.consume = consume,
	.skip = skip,
	.scale = scale,
	.finish = finish,
};
