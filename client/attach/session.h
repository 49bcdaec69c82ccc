/* One trace, from the request to the summary. */
#pragma once

#include "client/attach/connection.h"
#include "client/attach/launch/launch.h"
#include "client/attach/output/output.h"
#include "client/symbols/symbols.h"

#include <stdatomic.h>

struct session {
	struct options *options;
	struct launch launch;
	struct connection *connection;
	struct output *output;
	unsigned heartbeat; /* 0 unless the worker has asked for one */

	struct symbolizer *symbolizer;
	GHashTable *spaces; /* pid -> struct module_set */
	/* The modules of the `code` question at hand, for the topics that add to its answer. */
	GPtrArray *new_modules;
	/* Each topic's own state, under a name of its choice; see g_datalist_set_data_full(). */
	GData *topic_data;

	GError *failure; /* the first; the trace is then being stopped */
	json_t *result;	 /* the worker's DONE */
	atomic_bool is_interrupted, is_over;
};

/* Returns the exit status. */
int session_run(struct options *options);

/* The modules of a traced process, as of its last `code` question. The session owns the set. */
struct module_set *session_modules(struct session *session, pid_t pid);
