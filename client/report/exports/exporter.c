#include "client/report/exports/exporter.h"

/* An indirect call through memory has two. */
#define BRANCH_ACCESSES 8

struct thread {
	struct thread_output output;
	const struct format *format;
	bool begun;
	/* A branch waits here until the thread shows where it went. */
	struct export_step held;
	struct tracerd_record held_accesses[BRANCH_ACCESSES];
};

static void release(struct thread *thread, uint64_t next_pc)
{
	if (!thread->held.instruction)
		return;
	thread->held.next_pc = next_pc;
	thread->format->step(&thread->output, &thread->held);
	thread->held.instruction = NULL;
}

static bool end_thread(struct exporter *exporter, struct thread *thread, GError **error)
{
	if (!thread || !thread->output.sink)
		return true;
	release(thread, 0);
	if (thread->format->end)
		thread->format->end(&thread->output);
	return files_disconnect(&exporter->files, &thread->output, error);
}

bool exporter_close(struct exporter *exporter, GError **error)
{
	bool ok = true;

	FOR_EACH_ITEM (struct thread *, thread, exporter->threads.items, exporter->threads.count)
		ok &= end_thread(exporter, *thread, ok ? error : NULL);
	return files_close(&exporter->files, ok ? error : NULL) && ok;
}

struct exporter *exporter_new(struct trace *trace, const struct export_order *order, GError **error)
{
	struct exporter *exporter = SCOPE_NEW(struct exporter, 1);
	const struct format *format = order->format;

	exporter->order = *order;
	exporter->trace = trace;
	if (format->start ? !(exporter->shared = format->start(trace, &exporter->addressing, error))
			  : !addressing_start(&exporter->addressing, trace, ADDRESSES_VIRTUAL,
					      ADDRESSES_VIRTUAL, error))
		return NULL;
	return files_open(&exporter->files, format, order->path, order->compress ? ".gz" : "",
			  trace, error)
		       ? exporter
		       : NULL;
}

static struct thread *thread_of(struct exporter *exporter, const struct tracerd_batch *batch)
{
	struct thread **thread = DENSE_AT(&exporter->threads, struct thread *, batch->thread);

	if (!*thread) {
		*thread = SCOPE_NEW(struct thread, 1);
		(*thread)->format = exporter->order.format;
		(*thread)->output =
			(struct thread_output){.trace = exporter->trace,
					       .totals = &exporter->totals,
					       .by_instruction = &exporter->by_instruction,
					       .pid = batch->pid,
					       .tid = batch->tid,
					       .space = batch->space,
					       .addressing = exporter->addressing,
					       .shared = exporter->shared};
	}
	(*thread)->output.window = batch->window;
	(*thread)->output.batch = batch;
	return *thread;
}

static bool begin_thread(struct exporter *exporter, struct thread *thread,
			 const struct export_step *first, GError **error)
{
	thread->begun = true;
	if (!files_connect(&exporter->files, &thread->output, error))
		return false;
	if (thread->output.sink && thread->format->begin)
		thread->format->begin(&thread->output, first);
	return true;
}

static inline bool take_step(struct exporter *exporter, struct thread *thread,
			     struct export_step *step, GError **error)
{
	const struct export_order *order = &exporter->order;
	uint64_t room = order->count - exporter->totals.instructions;
	enum tracerd_branch branch = step->instruction->branch;

	release(thread, step->instruction->pc);
	if (thread->begun && !thread->output.sink)
		return true;
	if (exporter->position++ < order->skip) {
		if (thread->format->is_for_memory)
			thread->format->step(&thread->output, step);
		return true;
	}
	if (!room) {
		exporter->is_done = true;
		return true;
	}
	if (G_UNLIKELY(!thread->begun) && !begin_thread(exporter, thread, step, error))
		return false;
	if (!thread->output.sink)
		return true;
	if (order->expand_rep || thread->format->expands_rep)
		step->repeats = MIN(step_repeats(step),
				    thread->format->repeats_records ? room : UINT64_MAX);
	exporter->totals.instructions +=
		thread->format->repeats_records ? MAX(step->repeats, 1) : 1;
	if (thread->format->needs_next_pc && branch && branch != TRACERD_BRANCH_SYSCALL) {
		thread->held = *step;
		thread->held.count = MIN(step->count, BRANCH_ACCESSES);
		thread->held.accesses = thread->held_accesses;
		for (size_t i = 0; i < thread->held.count; i++)
			thread->held_accesses[i] = step->accesses[i];
	} else {
		thread->format->step(&thread->output, step);
	}
	return true;
}

static bool take_event(struct exporter *exporter, struct thread *thread,
		       const struct tracerd_batch *batch, const struct tracerd_record *record,
		       GError **error)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_THREAD_END)
		return end_thread(exporter, thread, error);
	if (record->kind == TRACERD_SIGNAL)
		release(thread, fields[2]);
	else if (record->kind == TRACERD_RSEQ_ABORT)
		release(thread, fields[0]);
	else if (record->kind == TRACERD_WINDOW_START || record->kind == TRACERD_WINDOW_END ||
		 (record->kind == TRACERD_LOSS && fields[0] == TRACERD_LOSS_UNTRACED_CODE))
		release(thread, 0);
	if (thread->output.sink && thread->format->event)
		thread->format->event(&thread->output, batch, record);
	return true;
}

static bool take_batch(struct exporter *exporter, const struct tracerd_batch *batch, GError **error)
{
	struct thread *thread = thread_of(exporter, batch);
	const struct tracerd_record *end = batch->records + batch->count;

	for (const struct tracerd_record *record = batch->records;
	     record < end && !exporter->is_done; record++) {
		if (record->kind == TRACERD_INSTR) {
			struct export_step step = {record->instruction, record + 1,
						   .time = batch->time, .cpu = batch->cpu};

			for (; record + 1 < end && record_is_access(record + 1); record++)
				step.count++;
			if (!take_step(exporter, thread, &step, error))
				return false;
		} else if (record_is_event(record) &&
			   !take_event(exporter, thread, batch, record, error)) {
			return false;
		}
	}

	const struct sink *sink = thread->output.sink;

	return !sink || !sink->error || fail(error, ERROR_FAILED, "%s", sink->error->message);
}

bool exporter_take(struct exporter *exporter, const struct tracerd_batch *batch, GError **error)
{
	bool ok =
		(!exporter->addressing || addressing_follow(exporter->addressing, batch, error)) &&
		take_batch(exporter, batch, error);

	if (!ok)
		exporter_close(exporter, NULL);
	return ok;
}

void exporter_pass(struct exporter *exporter, const struct tracerd_batch *batch)
{
	struct thread *thread = *DENSE_AT(&exporter->threads, struct thread *, batch->thread);

	if (exporter->addressing)
		addressing_follow(exporter->addressing, batch, NULL);
	if (thread)
		release(thread, 0);
}
