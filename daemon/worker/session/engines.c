#include "daemon/worker/session/engines.h"

#include "daemon/worker/engines/x86/sample/sample.h"
#include "daemon/worker/engines/x86/step/step.h"
#include "daemon/worker/engines/x86/translate/translate.h"
#include "daemon/worker/engines/x86/watch/watch.h"
#include "daemon/worker/observers/census.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/ptrace/control/run.h"
#include "daemon/worker/record/recorder.h"

/* It lets threads run natively and records nothing, so there is only what the observers see. */
static bool faults_run(const struct job *job, GError **error)
{
	static const struct driver driver = {.name = "faults"};

	return job->request->allocations ? translate_calls(job, driver.name, 0, error)
					 : tracer_run(job, &driver, NULL, error);
}

static bool (*const engines[MODE_COUNT])(const struct job *job, GError **error) = {
	[MODE_EXACT] = translate_run, [MODE_STEP] = step_run,	  [MODE_SAMPLE] = sample_run,
	[MODE_WATCH] = watch_run,     [MODE_FAULTS] = faults_run, [MODE_BURSTS] = translate_bursts,
};

/* In the order in which they hear of things. Runs pass the later ones' stages first. */
static const struct observer *const observers[] = {
	&lives_observer,	   &syscalls_observer, &modules_observer, &watches_observer,
	&physical_observer,	   &filter_observer,   &windows_observer, &call_stack_observer,
	&allocations_observer,	   &numa_observer,     &crash_observer,	  &census_observer,
	&kernel_accesses_observer, &leaks_observer,    &bursts_observer,  &later_census_observer,
};

bool engine_run(struct job *job, GError **error)
{
	job->observers = g_ptr_array_new();
	for (size_t i = 0; i < G_N_ELEMENTS(observers); i++)
		if (!observers[i]->is_wanted || observers[i]->is_wanted(job->request))
			g_ptr_array_add(job->observers, (void *)observers[i]);
	census_begin(job);
	return engines[job->request->mode](job, error);
}
