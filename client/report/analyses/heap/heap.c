/* trace-report heap: misuse of the heap, the crash if there was one, and what the heap held. */
#include "client/model/heap/story.h"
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
	struct ledger *ledger;
	struct checker *checker;
};

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct state *state = SCOPE_NEW(struct state, 1);

	state->trace = trace;
	state->ledger =
		OWNED(ledger_new(trace->reader, places_symbolizer(trace->places)), ledger_free);
	state->ledger->sites = sites_new();
	state->checker = checker_new(state->ledger);
	return state;
}

static bool consume(void *pointer, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct state *state = pointer;

	checker_take(state->checker, batch, state->trace->exact);
	return true;
}

static void skip(void *pointer, const struct tracerd_batch *batch)
{
	checker_take(((struct state *)pointer)->checker, batch, false);
}

static json_t *describe_usage(struct usage usage)
{
	return json_pack("{sIsI}", "bytes", (json_int_t)usage.bytes, "blocks",
			 (json_int_t)usage.blocks);
}

static struct usage still_live(G_GNUC_UNUSED const struct sites *sites, const struct site *site)
{
	return (struct usage){site->live.bytes + site->left_over.bytes,
			      site->live.blocks + site->left_over.blocks};
}

struct share {
	const struct site *site;
	struct usage usage;
};

static int largest_first(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->usage.bytes != b->usage.bytes)
		return a->usage.bytes < b->usage.bytes ? 1 : -1;
	return (a->site->stack > b->site->stack) - (a->site->stack < b->site->stack);
}

static json_t *by_stack(const struct ledger *ledger,
			struct usage (*measure)(const struct sites *, const struct site *))
{
	g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));
	g_autoptr(GList) sites = g_hash_table_get_values(ledger->sites->by_stack);
	struct usage total = {0};
	json_t *rows = json_array();

	for (const GList *link = sites; link; link = link->next) {
		struct share share = {link->data, measure(ledger->sites, link->data)};

		total.bytes += share.usage.bytes;
		total.blocks += share.usage.blocks;
		if (share.usage.blocks)
			g_array_append_val(shares, share);
	}
	g_array_sort(shares, largest_first);
	for (unsigned i = 0; i < shares->len && (!top || i < (unsigned)top); i++) {
		const struct share *share = &g_array_index(shares, struct share, i);
		json_t *row = describe_usage(share->usage);

		json_set_count(row, "allocations", share->site->total.blocks);
		json_object_set_new(row, "stack",
				    story_stack(ledger, share->site->heap, share->site->stack));
		json_array_append_new(rows, row);
	}

	json_t *result = describe_usage(total);

	json_object_set_new(result, "stacks", rows);
	return result;
}

/* A trace in which nothing could be checked must not pass for a clean one. */
static const char *why_unchecked(const struct state *state)
{
	if (state->ledger->allocations || state->ledger->frees ||
	    json_is_true(json_at(state->trace->footer, "allocator_found")))
		return NULL;
	return json_is_true(json_at(state->trace->header, "allocations"))
		       ? "no allocator was found"
		       : "the trace was recorded without --allocations";
}

static json_t *finish(void *pointer, G_GNUC_UNUSED GError **error)
{
	struct state *state = pointer;
	struct ledger *ledger = state->ledger;
	const char *unchecked = why_unchecked(state);

	checker_finish(state->checker);
	if (unchecked)
		trace_warn(state->trace, "the heap was not checked, as %s", unchecked);
	return json_pack(
		"{sbsIsOsbsbsIsIsoso}", "wanted_allocations",
		json_is_true(json_at(state->trace->header, "allocations")), "errors",
		(json_int_t)json_array_size(ledger->findings), "findings", ledger->findings,
		"checked_frees", !unchecked, "checked_accesses", !unchecked && state->trace->exact,
		"allocations", (json_int_t)ledger->allocations, "frees", (json_int_t)ledger->frees,
		"peak", by_stack(ledger, site_at_peak), "live", by_stack(ledger, still_live));
}

static void append_usage(GString *out, const char *before, const json_t *usage)
{
	g_autofree char *bytes = format_count(json_count_at(usage, "bytes"));
	g_autofree char *blocks = format_count(json_count_at(usage, "blocks"));

	g_string_append_printf(out, "%s%s bytes in %s block%s\n", before, bytes, blocks,
			       json_count_at(usage, "blocks") == 1 ? "" : "s");
}

static void append_stacks(GString *out, const char *title, const json_t *usage)
{

	append_usage(out, title, usage);
	FOR_EACH_JSON (row, json_at(usage, "stacks")) {
		append_usage(out, "  ", row);
		story_append_stack(out, json_at(row, "stack"));
	}
}

static void print(const json_t *result, FILE *out)
{
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t errors = json_count_at(result, "errors");

	FOR_EACH_JSON (finding, json_at(result, "findings")) {
		g_string_append_c(text, '\n');
		story_append(text, finding);
	}
	if (json_is_true(json_at(result, "checked_frees"))) {
		append_stacks(text, "\nAt the peak: ", json_at(result, "peak"));
		append_stacks(text, "\nStill live at the end: ", json_at(result, "live"));
		g_string_append_printf(
			text,
			"\n%" PRIu64 " allocations, %" PRIu64 " frees, %" PRIu64 " error%s.%s\n",
			json_count_at(result, "allocations"), json_count_at(result, "frees"),
			errors, errors == 1 ? "" : "s",
			json_is_true(json_at(result, "checked_accesses"))
				? ""
				: " Accesses were not checked: that takes --mode exact.");
	} else {
		g_string_append(text,
				"\nThe heap was not checked: the trace has no allocations.\n");
	}
	fputs(text->str, out);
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
