/* trace-report heap: misuse of the heap, the crash if there was one, and what the heap held. */
#include "client/model/findings/findings.h"
#include "client/report/analyses/heap/accesses.h"
#include "client/report/framework/analysis.h"

static int top = 5;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top,
	 "Stacks to show for the peak and for what is still live (default: 5; 0: all)", "N"},
	G_OPTION_ENTRY_NULL,
};

struct state {
	struct trace *trace;
	struct sites sites;
	struct checker checker;
};

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct state *state = SCOPE_NEW(struct state, 1);

	state->trace = trace;
	trace->program->sites = &state->sites;
	checker_init(&state->checker, trace->program);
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

static json_t *describe_usage(struct usage usage)
{
	return json_pack("{sIsI}", "bytes", (json_int_t)usage.bytes, "blocks",
			 (json_int_t)usage.blocks);
}

static struct usage still_live(G_GNUC_UNUSED const struct sites *sites,
			       const struct heap_site *site)
{
	return (struct usage){site->live.bytes + site->left_over.bytes,
			      site->live.blocks + site->left_over.blocks};
}

struct share {
	const struct heap_site *site;
	uint64_t stack;
	struct usage usage;
};

static json_t *by_stack(struct program *program,
			struct usage (*measure)(const struct sites *, const struct heap_site *))
{
	g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));
	struct usage total = {0};
	json_t *rows = json_array();

	FOR_EACH_ROW (const struct heap_site, site, &program->sites->by_stack) {
		struct share share = {site, site->stack, measure(program->sites, site)};

		add_counts(&total, &share.usage, sizeof(total));
		if (share.usage.blocks)
			g_array_append_val(shares, share);
	}
	SORT_BY(shares, struct share, stack);
	RANK_BY(shares, struct share, usage.bytes);
	FOR_EACH_ITEM (const struct share, share, shares->data,
		       MIN(shares->len, (guint)top ?: UINT_MAX)) {
		json_t *row = describe_usage(share->usage);

		json_set_count(row, "allocations", share->site->total.blocks);
		json_object_set_new(row, "stack",
				    frames_of_stack(program, share->site->space, share->stack));
		json_array_append_new(rows, row);
	}

	json_t *result = describe_usage(total);

	json_object_set_new(result, "stacks", rows);
	return result;
}

/* A trace in which nothing could be checked must not pass for a clean one. */
static const char *why_unchecked(const struct state *state)
{
	if (state->checker.allocations || state->checker.frees ||
	    json_is_true(json_at(state->trace->footer, "allocator_found")))
		return NULL;
	return json_is_true(json_at(state->trace->header, "allocations"))
		       ? "no allocator was found"
		       : "the trace was recorded without --allocations";
}

static json_t *finish(void *pointer, G_GNUC_UNUSED GError **error)
{
	struct state *state = pointer;
	struct program *program = state->trace->program;
	const struct checker *checker = &state->checker;
	const char *unchecked = why_unchecked(state);

	checker_finish(&state->checker);
	if (unchecked)
		trace_warn(state->trace, "the heap was not checked, as %s", unchecked);
	return json_pack("{sbsIsOsbsbsIsIsoso}", "wanted_allocations",
			 json_is_true(json_at(state->trace->header, "allocations")), "errors",
			 (json_int_t)json_array_size(checker->findings->list), "findings",
			 checker->findings->list, "checked_frees", !unchecked, "checked_accesses",
			 !unchecked && state->trace->exact, "allocations",
			 (json_int_t)checker->allocations, "frees", (json_int_t)checker->frees,
			 "peak", by_stack(program, site_at_peak), "live",
			 by_stack(program, still_live));
}

static void print_usage(FILE *out, const char *before, const json_t *usage)
{
	uint64_t blocks = json_count_at(usage, "blocks");

	fprintf(out, "%s%s bytes in %s block%s\n", before,
		count_text(json_count_at(usage, "bytes")), count_text(blocks), plural(blocks));
}

static void print_stacks(FILE *out, const char *title, const json_t *usage)
{
	print_usage(out, title, usage);
	FOR_EACH_JSON (row, json_at(usage, "stacks")) {
		print_usage(out, "  ", row);
		frames_print(out, json_at(row, "stack"));
	}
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
	print_stacks(out, "\nAt the peak: ", json_at(result, "peak"));
	print_stacks(out, "\nStill live at the end: ", json_at(result, "live"));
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
	return json_is_true(json_at(result, "checked_frees")) ||
			       !json_is_true(json_at(result, "wanted_allocations"))
		       ? 0
		       : EXIT_TROUBLE;
}

struct analysis heap_analysis = {
	.name = "heap",
	.summary = "Use after free, out of bounds, bad frees, and the crash",
	.flags = ANALYSIS_ESTIMATES,
	.options = options,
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
