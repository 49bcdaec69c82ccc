/*
 * An analysis turns the batches of one trace into a JSON object, and prints that object as text.
 * The framework supplies options, files, filters, threads, progress and output. To add one, make
 * a folder under analyses/ that defines NAME_analysis, and give it a row in
 * client/report/meson.build.
 */
#pragma once

/* An analysis needs no other header of the framework. */
#include "client/common/sparse.h"
#include "client/report/framework/intervals.h"
#include "client/report/framework/results.h"
#include "client/report/framework/scaler.h"
#include "client/report/framework/selection.h"
#include "common/quantity.h"

#include <inttypes.h>

enum exit_status {
	EXIT_FINDINGS = 1, /* the report was made, and it found something wrong */
	EXIT_TROUBLE = 2,  /* no report: a usage error, or input that cannot be read */
};

enum analysis_flag {
	/* Keeps trace->objects current. Implies events, and merged order. */
	ANALYSIS_OBJECTS = 1 << 0,
	/* Takes sample and watch traces, and the report says what they are. Else it refuses. */
	ANALYSIS_ESTIMATES = 1 << 1,
	/* Writes its own output as it reads: files are taken in turn, and no result is printed. */
	ANALYSIS_STREAMS = 1 << 2,
	ANALYSIS_ONE_FILE = 1 << 3,
	/* It judges the file itself: any kind of trace, no filters, and no warning for damage. */
	ANALYSIS_WHOLE = 1 << 4,
	/* What present() writes is not for a terminal. */
	ANALYSIS_DOCUMENT = 1 << 5,
	/* It gets no spinning (see waiting.h), and its result a member "waiting". */
	ANALYSIS_WORK = 1 << 6,
	/* It takes --function, --module and --object, and asks selection.h what to count. */
	ANALYSIS_NARROWS = 1 << 7,
	/* It simulates something that is stale at the start of a burst, which is thus not counted.
	 */
	ANALYSIS_WARMS = 1 << 8,
};

struct analysis {
	const char *name;
	const char *summary; /* one line for --help, with no full stop */
	unsigned flags;

	/* Point into the analysis's own statics, which are constant once configure() has run. */
	const GOptionEntry *options;
	char **operand; /* optional: gets the word before the files */
	const char *operand_name;
	/* Optional. What --sort takes, ending with NULL: the last words of counters' paths. */
	const char *const *sort_keys;
	/* Optional. Checks the options, and may change `self`: what it wants can depend on them. */
	bool (*configure)(struct analysis *self, GError **error);

	/*
	 * enum tracerd_want. In a shared pass more may arrive, so ignore other kinds; instructions
	 * then replace blocks, and all accesses the varying ones. trace->want tells which.
	 */
	uint32_t want;
	uint32_t order; /* enum tracerd_order */

	/*
	 * Returns the state for one trace, made in its scope. Several traces may be read at once,
	 * on other threads.
	 */
	void *(*start)(struct trace *trace, GError **error);
	bool (*consume)(void *state, const struct tracerd_batch *batch, GError **error);
	/* Optional. Gets the batches that --thread, --window, --from and --to leave out, for their
	 * events. */
	void (*skip)(void *state, const struct tracerd_batch *batch);
	/*
	 * Optional. With it, a file's chunks are dealt to one state for each core, with gaps in
	 * every thread; each is then absorbed into the first. Its trace is still open at that time.
	 */
	void (*absorb)(void *state, void *other);
	/*
	 * Optional. For a trace of bursts: hands all counters to the scaler, once it has added to
	 * them what is pending. finish() is then called many times, and must leave them as they
	 * are.
	 */
	void (*scale)(void *state, struct scaler *scaler);
	/* The trace is still open. The names "report", "version" and "trace" are taken. */
	json_t *(*finish)(void *state, GError **error);

	/* Uses nothing but the result, which may come from a file that `merge` read. */
	void (*print)(const json_t *result, FILE *out);
	/* Optional. Gets a result now and then while the trace is read, as for scale(). */
	void (*show_meanwhile)(const json_t *result, uint64_t time);
	/* Optional. The exit status for a result; the highest over all files counts. */
	int (*status)(const json_t *result);

	/*
	 * The integer members of a result that add up over files, ending with NULL. A report on
	 * many files has these sums, and each file's result in the array "traces".
	 */
	const char *const *totals;
	/* Optional. Adds more to the sums; the text form is then print(total), not one per file. */
	void (*combine)(json_t *total, const json_t *results);

	/*
	 * Instead of start() to print(): runs these with their options. A pipe or a small file gets
	 * one pass, and any other a pass for each, side by side. The result of a file has a member
	 * for each, by name; one that refuses the trace has {"refused": why}.
	 */
	struct analysis *const *parts; /* ends with NULL */
	/* Optional. Changes the result of a file, once all parts are in it. */
	void (*conclude)(json_t *result);
	/* Optional. With it there are two files, and the report is what this makes of them. */
	json_t *(*compare)(const json_t *old, const json_t *new);
	/* Optional. Takes the whole report in place of printing it as text. */
	bool (*present)(const json_t *report, GError **error);

	/* Instead of all the above, for what is no pass over traces. argv[0] is the name. */
	bool (*run)(int argc, char **argv, int *status, GError **error);
};
