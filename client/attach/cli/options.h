#pragma once

#include "common/error.h"
#include "proto/request.h"

enum action {
	ACTION_TRACE,
	ACTION_LIST,
	ACTION_DOCTOR,
	ACTION_HELP,
	ACTION_VERSION,
};

/* Strings point into argv. */
struct options {
	enum action action;
	/* All that the command line settles. The pid is 0 for a command. */
	struct request request;
	char **command;	    /* NULL when attaching */
	const char *output; /* the pattern; NULL for text */
	const char *socket; /* NULL for the default */
	const char *function;
	const char *report; /* trace-report's words, or NULL */
	const char *job;
	const char *gather; /* where each rank leaves its part of the report for another to merge */
	GPtrArray *watches; /* each --watch, as typed */
	GPtrArray *allocators; /* and each --allocator */
	GPtrArray *given;      /* words that repeat all the options but --output */
	uint64_t keep_last;
	bool ranks;
	bool is_output_temporary;
	bool has_mode;
	bool exit_after_tracing;
	bool private_daemon;
	bool quiet;
	bool json;
};

/* Failures are ERROR_USAGE. The lists join the scope. */
bool options_parse(struct options *options, int argc, char **argv, GError **error);
void options_print_help(void);
