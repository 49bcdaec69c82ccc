#include "daemon/worker/ptrace/state/tracer.h"

#include <sys/eventfd.h>

static DEFINE_PART(GHashTable, warnings_of, tracer,
		   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		   g_hash_table_unref);

void tracer_notify(struct tracer *tracer, enum occasion occasion, struct notice notice)
{
	const GPtrArray *observers = tracer->job->observers;
	bool is_call = occasion == ON_CALL || occasion == ON_RETURN;

	notice.tracer = tracer;
	for (unsigned i = 0; i < observers->len; i++) {
		const struct observer *observer =
			observers->pdata[occasion == ON_END ? observers->len - 1 - i : i];

		if (observer->on[occasion] && (!is_call || observer->syscalls & notice.flags))
			observer->on[occasion](&notice);
	}
}

bool tracer_is_observed(const struct tracer *tracer, enum occasion occasion)
{
	for (unsigned i = 0; i < tracer->job->observers->len; i++)
		if (((const struct observer *)tracer->job->observers->pdata[i])->on[occasion])
			return true;
	return false;
}

void tracer_begin(struct tracer *tracer)
{
	if (!tracer->has_begun)
		tracer_notify(tracer, ON_BEGIN, (struct notice){0});
	tracer->has_begun = true;
}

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
	if (g_hash_table_add(warnings_of(tracer), g_strdup(text)))
		link_warn(tracer->job->link, "%s", text);
}

void tracer_wake(struct tracer *tracer)
{
	eventfd_write(tracer->wakeups, 1);
}

void tracer_request_pause(struct tracer *tracer)
{
	tracer->pause_requested = true;
}
