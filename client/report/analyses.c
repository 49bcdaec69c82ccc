#include "client/report/analysis.h"

extern struct analysis bbv_analysis;
extern struct analysis cache_analysis;
extern struct analysis check_analysis;
extern struct analysis counts_analysis;
extern struct analysis cut_analysis;
extern struct analysis dump_analysis;
extern struct analysis export_analysis;
extern struct analysis heap_analysis;
extern struct analysis hot_analysis;
extern struct analysis html_analysis;
extern struct analysis merge_analysis;
extern struct analysis numa_analysis;
extern struct analysis reuse_analysis;
extern struct analysis sharing_analysis;

struct analysis *const analyses[] = {
	// clang-format off
	&counts_analysis,
	&dump_analysis,
	&check_analysis,
	&hot_analysis,
	&heap_analysis,
	&export_analysis,
	&bbv_analysis,
	&cache_analysis,
	&reuse_analysis,
	&sharing_analysis,
	&numa_analysis,
	&html_analysis,
	&cut_analysis,
	&merge_analysis,
	NULL,
	// clang-format on
};

struct analysis *analysis_find(const char *name)
{
	for (struct analysis *const *analysis = analyses; *analysis; analysis++)
		if (!g_ascii_strcasecmp((*analysis)->name, name))
			return *analysis;
	return NULL;
}
