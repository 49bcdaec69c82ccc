/* --report: a table while the trace runs, and the report at its end. */
#pragma once

#include "client/attach/cli/options.h"

struct reporter {
	char **words; /* NULL without --report */
	int out;      /* stdout, which a launch takes from us */
	char *temporary;
	struct live_table *live;
	bool has_tried_live;
};

/* Splits --report's value, and has trace-report check it. They join the scope. */
char **report_words(const struct options *options, GError **error);

/* Without -o it gives the options a temporary file. Does nothing without --report. */
bool reporter_prepare(struct reporter *reporter, struct options *options, GError **error);
/* The trace at this path has been begun. */
void reporter_show_live(struct reporter *reporter, const struct options *options, const char *path);
void reporter_hide_live(struct reporter *reporter);
/* path is NULL if there is no trace. A temporary one is kept only if the report fails. */
bool reporter_finish(struct reporter *reporter, const struct options *options, const char *path,
		     GError **error);
