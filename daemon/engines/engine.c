#include "daemon/engines/engine.h"

#include "daemon/engines/faults/faults.h"
#include "daemon/engines/sample/sample.h"
#include "daemon/engines/step/step.h"
#include "daemon/engines/translate/translate.h"
#include "daemon/engines/watch/watch.h"

bool engine_run(const struct job *job, GError **error)
{
	switch (job->request->mode) {
	case MODE_EXACT:
		return translate_run(job, error);
	case MODE_STEP:
		return tracer_run(job, &step_ops, NULL, error);
	case MODE_SAMPLE:
		return sample_run(job, error);
	case MODE_WATCH:
		return watch_run(job, error);
	case MODE_FAULTS:
		return faults_run(job, error);
	default:
		return fail(error, ERROR_UNSUPPORTED, "this daemon has no %s mode",
			    trace_mode_name(job->request->mode));
	}
}
