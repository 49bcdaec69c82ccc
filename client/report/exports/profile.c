#include "client/report/exports/profile.h"

#include "client/report/framework/trace.h"

const char *const *profile_figures(const json_t *report)
{
	static const char *const exact[] = {
		"cycles",    "instructions",	  "accesses",	"writes", "L1_misses",
		"L2_misses", "last_level_misses", "page_walks", NULL};
	static const char *const recorded[] = {"accesses", "writes", NULL};

	return result_has_runs(report) ? exact : recorded;
}
