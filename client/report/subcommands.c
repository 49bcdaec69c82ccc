#include "client/report/subcommands.h"

#include "client/report/subcommand_list.h" /* made from the table in meson.build */

#define DECLARE(name) extern struct analysis name##_analysis;
#define ROW(name) &name##_analysis,

SUBCOMMANDS(DECLARE)
struct analysis *const analyses[] = {SUBCOMMANDS(ROW) & merge_analysis, NULL};

struct analysis *analysis_find(const char *name)
{
	for (struct analysis *const *analysis = analyses; *analysis; analysis++)
		if (!g_ascii_strcasecmp((*analysis)->name, name))
			return *analysis;
	return NULL;
}
