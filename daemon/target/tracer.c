#include "daemon/target/tracer.h"

#include "daemon/target/attach.h"
#include "daemon/target/core_dump.h"
#include "daemon/target/spaces.h"
#include "daemon/target/tasks.h"
#include "daemon/target/wait.h"

void tracer_fail(struct tracer *tracer, GError *error)
{
	tracer->ending = true;
	if (tracer->error)
		g_error_free(error);
	else
		tracer->error = error;
}

void tracer_end(struct tracer *tracer, const char *end, const char *explanation)
{
	if (tracer->ending)
		return;
	tracer->ending = true;
	link_set_footer(tracer->job->link, "end", json_string(end));
	if (explanation)
		link_warn(tracer->job->link, "%s", explanation);
}

void tracer_warn_once(struct tracer *tracer, const char *text)
{
	if (g_hash_table_add(tracer->warnings, g_strdup(text)))
		link_warn(tracer->job->link, "%s", text);
}

void tracer_request_pause(struct tracer *tracer)
{
	tracer->pause_requested = true;
}

static int compare_tids(const void *left, const void *right)
{
	return GPOINTER_TO_INT(left) - GPOINTER_TO_INT(right);
}

/* In order of tid, which is as near as can be told to the order in which the threads began. */
static void resume_parked(struct tracer *tracer)
{
	g_autoptr(GList) tids = g_list_sort(g_hash_table_get_keys(tracer->threads), compare_tids);

	for (const GList *link = tids; link; link = link->next) {
		struct thread *thread = tasks_find(tracer, GPOINTER_TO_INT(link->data));

		if (thread && thread->parked)
			thread_resume(thread);
	}
}

static bool any_in_engine(const struct tracer *tracer, bool interrupt)
{
	bool any = false;

	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		const struct space *space = tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space) {
			if (thread->in_engine && interrupt)
				thread_interrupt(thread);
			/* One that is on its way to being parked may be the only one to inject
			 * into. */
			any |= thread->in_engine || (thread->interrupted && !thread->call.inside &&
						     thread->seen && thread->stop == STOP_NONE);
		}
	}
	return any;
}

/* An engine is opened before any of its threads goes on, as opening injects calls. */
static void open_engines(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len && !tracer->ending; i++) {
		struct space *space = tracer->spaces->pdata[i];
		struct thread *thread = space_pick_thread(space);

		if (!space->opened && thread && !thread->process->launching)
			space_open(thread);
	}
}

static void pause_engines(struct tracer *tracer)
{
	for (bool first = true; any_in_engine(tracer, first) && !tracer->ending; first = false)
		wait_for_anything(tracer);
	for (unsigned i = 0; i < tracer->spaces->len; i++)
		core_dump_go_ahead(tracer->spaces->pdata[i]);
	if (tracer->ending)
		return;
	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		struct space *space = tracer->spaces->pdata[i];

		if (space->fallback_reason)
			space_close(space);
		else if (space->opened && space->ops->paused)
			space->ops->paused(space);
	}
	tracer->pause_requested = false;
	open_engines(tracer);
	resume_parked(tracer);
}

static void trace(struct tracer *tracer)
{
	open_engines(tracer);
	if (tracer->ending)
		return;
	link_attached(tracer->job->link);
	resume_parked(tracer);
	while (!tracer->ending && g_hash_table_size(tracer->threads)) {
		if (tracer->pause_requested)
			pause_engines(tracer);
		else
			wait_for_anything(tracer);
	}
}

bool tracer_run(const struct job *job, const struct engine_ops *ops,
		const struct engine_ops *fallback, void *engine, GError **error)
{
	struct tracer tracer = {
		.job = job,
		.ops = ops,
		.fallback = fallback,
		.engine = engine,
		.follows_calls = job->request->function || job->request->allocations,
		.calls_only = ops->calls_only,
		.allocations = job->request->allocations ? allocations_new(!ops->calls_only) : NULL,
		.engine_descriptor = -1,
		.threads = g_hash_table_new(NULL, NULL),
		.newborn = g_hash_table_new(NULL, NULL),
		.timed = g_hash_table_new(NULL, NULL),
		.warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.spaces = g_ptr_array_new(),
	};
	GError *failure = NULL;

	windows_init(&tracer.windows, job->request);
	if (wait_open(&tracer, &failure) && attach_all(&tracer, &failure))
		trace(&tracer);
	else
		tracer_fail(&tracer, failure);
	detach_all(&tracer);
	if (!tracer.trace_started && !tracer.error)
		link_start_trace(job->link, ops->name, NULL);

	wait_close(&tracer);
	windows_clear(&tracer.windows);
	allocations_free(tracer.allocations);
	g_hash_table_unref(tracer.threads);
	g_hash_table_unref(tracer.newborn);
	g_hash_table_unref(tracer.timed);
	g_hash_table_unref(tracer.warnings);
	g_ptr_array_unref(tracer.spaces);
	if (tracer.error)
		g_propagate_error(error, tracer.error);
	return !tracer.error;
}
