/* trace-report heap: misuse of the heap, the crash if there was one, and what the heap held. */
#include "client/model/history/provenance.h"
#include "client/report/analyses/heap/accesses.h"
#include "client/report/analyses/heap/leaks.h"
#include "client/report/analyses/heap/suppressions.h"
#include "client/report/analyses/heap/usage.h"
#include "client/report/framework/analysis.h"

static int top = 5;
static gboolean wants_leaks, wants_unwritten;
static char **suppression_files;
static GPtrArray *suppressions;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top,
	 "Stacks to show for the peak and for what is still live (default: 5; 0: all)", "N"},
	{"leaks", 0, 0, G_OPTION_ARG_NONE, &wants_leaks,
	 "Also find the blocks that nothing points to", NULL},
	{"uninitialised", 0, 0, G_OPTION_ARG_NONE, &wants_unwritten,
	 "Also find what depends on bytes that were never written", NULL},
	{"uninitialized", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &wants_unwritten, NULL, NULL},
	{"suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &suppression_files,
	 "Leave out what this file in Valgrind's format names", "FILE"},
	G_OPTION_ENTRY_NULL,
};

struct state {
	struct trace *trace;
	struct sites sites;
	struct checker checker;
	struct leaks leaks;
};

static bool configure(struct analysis *self, GError **error)
{
	self->want |= wants_unwritten ? TRACERD_WANT_BLOCKS : 0;
	suppressions = SCOPE_POINTERS();
	for (char **file = suppression_files; file && *file; file++)
		if (!suppressions_read(suppressions, *file, error))
			return false;
	return true;
}

/* A write that the trace lacks would make a false alarm. */
static bool check_has_all_writes(const struct trace *trace, GError **error)
{
	const json_t *header = trace->header;

	return (trace->exact && json_is_true(json_at(header, "string_reads")) &&
		!json_at(header, "function") && !json_at(header, "cut") &&
		!json_at(header, "keep_last")) ||
	       fail(error, ERROR_UNSUPPORTED,
		    "--uninitialised needs every write since each allocation; record with "
		    "trace-attach "
		    "--allocations, and without --mode, --watch, --function or --keep-last");
}

static void *start(struct trace *trace, GError **error)
{
	struct state *state = SCOPE_NEW(struct state, 1);

	if (wants_unwritten && !check_has_all_writes(trace, error))
		return NULL;
	state->trace = trace;
	trace->program->sites = &state->sites;
	checker_init(&state->checker, trace->program);
	leaks_init(&state->leaks, state->checker.findings);
	state->checker.leaks = wants_leaks ? &state->leaks : NULL;
	state->checker.unwritten = wants_unwritten ? unwritten_new(state->checker.findings) : NULL;
	return state;
}

static bool consume(void *pointer, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct state *state = pointer;

	checker_take(&state->checker, batch, state->trace->exact);
	return true;
}

static void skip(void *pointer, const struct tracerd_batch *batch)
{
	checker_take(&((struct state *)pointer)->checker, batch, false);
}

/* A trace in which nothing could be checked must not pass for a clean one. */
static const char *why_unchecked(const struct state *state)
{
	if (state->checker.findings->allocations || state->checker.findings->frees ||
	    json_is_true(json_at(state->trace->footer, "allocator_found")))
		return NULL;
	return json_is_true(json_at(state->trace->header, "allocations"))
		       ? "no allocator was found"
		       : "the trace was recorded without --allocations";
}

static void warn_of_blind_spots(struct state *state)
{
	struct trace *trace = state->trace;

	if (findings_miss_allocator(state->checker.findings))
		trace_warn(trace, MISSED_ALLOCATOR);
	if (trace->exact && !state->checker.has_string_reads)
		trace_warn(trace, "an earlier release made this trace, so what the C library and "
				  "the kernel read is not checked");
	if (wants_leaks && state->leaks.too_large)
		trace_warn(trace, "a heap was too large to be scanned for leaks while its job "
				  "waited; record with trace-attach --wait-for-reader");
	if (wants_leaks && state->leaks.ended)
		trace_warn(trace,
			   "%u process%s not scanned for leaks: that needs an exit, or a detach by "
			   "Ctrl-C or --duration",
			   state->leaks.ended, state->leaks.ended == 1 ? " was" : "es were");
	if (wants_unwritten && unwritten_is_blind(state->checker.unwritten))
		trace_warn(trace, "the program uses asynchronous I/O, whose writes are not seen; "
				  "from there on, unwritten bytes are not followed");
}

/* What is lost with a suppressed leak is suppressed too. */
static json_t *unsuppressed(struct state *state, uint64_t *suppressed)
{
	struct findings *findings = state->checker.findings;
	json_t *kept = json_array();

	FOR_EACH_JSON (finding, findings->list) {
		const json_t *leader = g_hash_table_lookup(state->leaks.leaders, finding);

		if (suppressions_match(suppressions, findings, finding) ||
		    (leader && suppressions_match(suppressions, findings, leader)))
			++*suppressed;
		else
			json_array_append(kept, finding);
	}
	return kept;
}

static json_t *finish(void *pointer, G_GNUC_UNUSED GError **error)
{
	struct state *state = pointer;
	struct trace *trace = state->trace;
	const struct findings *findings = state->checker.findings;
	const char *unchecked = why_unchecked(state);
	uint64_t suppressed = 0;

	checker_finish(&state->checker);
	if (unchecked)
		trace_warn(trace, "the heap was not checked, as %s", unchecked);
	else
		warn_of_blind_spots(state);

	json_t *kept = unsuppressed(state, &suppressed);

	if (trace->exact && !g_str_equal(trace->name, "-"))
		provenance_add(trace->name, kept);
	return json_pack("{sbsIsIsosbsbsIsIsososo*}", "wanted_allocations",
			 json_is_true(json_at(trace->header, "allocations")), "errors",
			 (json_int_t)json_array_size(kept), "suppressed", (json_int_t)suppressed,
			 "findings", kept, "checked_frees", !unchecked, "checked_accesses",
			 !unchecked && trace->exact, "allocations",
			 (json_int_t)findings->allocations, "frees", (json_int_t)findings->frees,
			 "peak", usage_at_peak(trace->program, top), "live",
			 usage_at_end(trace->program, top), "leaks",
			 wants_leaks ? leaks_to_json(&state->leaks) : NULL);
}

static void print(const json_t *result, FILE *out)
{
	uint64_t errors = json_count_at(result, "errors");

	FOR_EACH_JSON (finding, json_at(result, "findings")) {
		fputc('\n', out);
		finding_print(out, finding);
	}
	if (!json_is_true(json_at(result, "checked_frees"))) {
		fputs("\nThe heap was not checked: the trace has no allocations.\n", out);
		return;
	}
	usage_print_stacks(out, "\nAt the peak: ", json_at(result, "peak"));
	usage_print_stacks(out, "\nStill live at the end: ", json_at(result, "live"));
	leaks_print(out, json_at(result, "leaks"));
	if (json_count_at(result, "suppressed"))
		fprintf(out, "\nSuppressed: %" PRIu64 "\n", json_count_at(result, "suppressed"));
	fprintf(out, "\n%" PRIu64 " allocations, %" PRIu64 " frees, %" PRIu64 " error%s.%s\n",
		json_count_at(result, "allocations"), json_count_at(result, "frees"), errors,
		plural(errors),
		json_is_true(json_at(result, "checked_accesses"))
			? ""
			: " Accesses were not checked: that takes --mode exact.");
}

/* Without --allocations, only a crash was asked about. */
static int status(const json_t *result)
{
	if (json_count_at(result, "errors"))
		return EXIT_FINDINGS;
	if (json_at(result, "leaks") && !json_count_at(result, "leaks.scanned"))
		return EXIT_TROUBLE;
	return json_is_true(json_at(result, "checked_frees")) ||
			       !json_is_true(json_at(result, "wanted_allocations"))
		       ? 0
		       : EXIT_TROUBLE;
}

struct analysis heap_analysis = {
	.name = "heap",
	.summary = "Use after free, out of bounds, bad frees, leaks, uninitialised bytes and the "
		   "crash",
	.flags = ANALYSIS_ESTIMATES,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.skip = skip,
	.finish = finish,
	.print = print,
	.status = status,
	.totals = (const char *const[]){"errors", "allocations", "frees", NULL},
};
