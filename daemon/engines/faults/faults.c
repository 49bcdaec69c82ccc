#include "daemon/engines/faults/faults.h"

#include "daemon/engines/translate/translate.h"
#include "daemon/target/tracer.h"

/* The tracer itself reports crashes, under every engine. */
static const struct engine_ops faults_ops = {.name = "faults"};

bool faults_run(const struct job *job, GError **error)
{
	return job->request->allocations ? translate_calls(job, faults_ops.name, 0, error)
					 : tracer_run(job, &faults_ops, NULL, error);
}
