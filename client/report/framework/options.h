/* Parsing options, and those that several analyses take. */
#pragma once

#include "common/topology.h"

/* Each means the same to all analyses that take it, also within one html report. */
struct settings {
	gboolean json;
	int top;
	char *topology_text, *interval_text, *numalize, *sort;
	char **functions, **modules, **objects; /* see selection.h */
	gboolean keep_waiting;
	bool forecast_numa; /* replay the trace of a machine with one node on two */

	/* Set by settings_parse(). */
	struct topology *topology;
	uint64_t interval; /* nanoseconds, or 0 */
};

extern struct settings settings;

// clang-format off
#define OPTION_TOP {"top", 0, 0, G_OPTION_ARG_INT, &settings.top, \
	"Rows in each table; 0 for all", "N"}
#define OPTION_TOPOLOGY {"topology", 0, 0, G_OPTION_ARG_FILENAME, &settings.topology_text, \
	"Replay on this machine: NODESxCPUS, or a file; see tracerd-topology(5)", "MACHINE"}
#define OPTION_INTERVAL(help) {"interval", 0, 0, G_OPTION_ARG_STRING, &settings.interval_text, \
	help, "TIME"}
#define OPTION_NUMALIZE {"numalize", 0, 0, G_OPTION_ARG_FILENAME, &settings.numalize, \
	"Also write numalize's CSV files here", "DIR"}
// clang-format on

/* Parses a subcommand's options, with --help. *operands are the other words. */
bool options_parse(GOptionContext *context, int argc, char **argv, char ***operands,
		   GError **error);
bool settings_parse(GError **error);

/* These two leave *value alone if text is NULL. `parse` is one of common/quantity.h. */
bool option_number(const char *option, const char *text,
		   bool (*parse)(const char *, uint64_t *, GError **), uint64_t *value,
		   GError **error);
bool option_power_of_two(const char *option, const char *text, uint64_t least, uint64_t *value,
			 GError **error);
/* All words of a repeatable option that takes lists with commas. The caller frees them. */
char **option_words(char **lists);
