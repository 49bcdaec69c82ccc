#include "client/report/analyses/summary/ranking.h"

#include "client/report/framework/prices.h"

#define NOTABLE_SHARE 0.02

bool is_forecast(const json_t *result)
{
	return json_is_true(json_at(result, "numa.replay")) && !settings.topology;
}

static uint64_t sharing_cycles(const json_t *sharing)
{
	uint64_t cycles = json_count_at(sharing, "true_transfers") * PRICE_TRUE_TRANSFER;

	FOR_EACH_JSON (finding, json_at(sharing, "findings"))
		if (json_is_true(json_at(finding, "problem")))
			cycles += json_count_at(finding, "cycles");
	return cycles;
}

static const char *title_of(const json_t *finding)
{
	static const char *const titles[][2] = {
		{"stride_against_layout", "Stride against the layout"},
		{"partly_used_lines", "Few bytes of each line used"},
		{"scattered_accesses", "Scattered accesses"},
		{"conflict_misses", "Conflict misses"},
		{"tlb_misses", "TLB misses"},
		{"contiguous_gather", "Contiguous gather"},
		{"memory_churn", "Memory mapped again and again"},
		{"false_sharing", "False sharing"},
		{"potential_false_sharing", "Potential false sharing"},
		{"serial_first_touch", "Serial first touch"},
		{"remote_object", "Remote memory"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
		if (g_str_equal(titles[i][0], json_text_at(finding, "kind")))
			return titles[i][1];
	return json_text_at(finding, "kind");
}

void finding_set_share(json_t *finding, uint64_t all)
{
	uint64_t cycles = json_count_at(finding, "cycles"),
		 saving = json_count_at(finding, "saving");
	const json_t *interval = interval_at(finding, "cycles");

	json_object_set_new(finding, "share", json_real(share_of(cycles, all)));
	if (interval)
		json_object_set_new(
			json_at(finding, INTERVALS), "share",
			json_pack(
				"[ff]",
				share_of(json_integer_value(json_array_get(interval, 0)), all),
				MIN(share_of(json_integer_value(json_array_get(interval, 1)), all),
				    1)));
	if (saving && saving < all)
		json_object_set_new(finding, "speedup", json_real(share_of(all, all - saving)));
}

static void take_findings(json_t *taken, const json_t *part, uint64_t all)
{
	FOR_EACH_JSON (finding, json_at(part, "findings")) {
		if (!json_is_true(json_at(finding, "problem")) ||
		    share_of(json_count_at(finding, "cycles"), all) < NOTABLE_SHARE)
			continue;

		json_t *copy = json_deep_copy(finding);

		json_object_set_new(copy, "title", json_string(title_of(finding)));
		finding_set_share(copy, all);
		json_array_append_new(taken, copy);
	}
}

/* By what a change would gain. Where that is unknown, it is taken to gain half. */
json_t *findings_in_order(json_t *findings)
{
	FOR_EACH_JSON (finding, findings)
		json_set_count(finding, "rank",
			       json_count_at(finding, "saving")
				       ?: json_count_at(finding, "cycles") / 2);

	json_t *sorted = json_sorted(findings, "rank", true, 0);

	FOR_EACH_JSON (finding, sorted)
		json_set_count(finding, "rank", finding_index + 1);
	return sorted;
}

/* Findings that limit the others, or have no price. */
static void take_notes(json_t *notes, const json_t *part)
{
	FOR_EACH_JSON (finding, json_at(part, "findings"))
		if (g_strv_contains((const char *const[]){"no_verdict", "unpinned_threads", NULL},
				    json_text_at(finding, "kind")))
			json_array_append(notes, json_at(finding, "text"));
}

static void note_samples(json_t *notes, const json_t *locality)
{
	const json_t *most = json_array_get(json_at(locality, "costs"), 0);

	if (most)
		json_array_append_new(
			notes,
			json_sprintf("%.0f%% of what was recorded is at %s in %s, in %s.",
				     100 * share_of(json_count_at(most, "accesses"),
						    json_count_at(locality, "accesses")),
				     json_text_at(most, "location"), json_text_at(most, "function"),
				     json_text_at(most, "object")));
	json_array_append_new(notes,
			      json_string("Advice needs every access. A short exact trace will do, "
					  "as from trace-attach --trace-for-instrs 500M."));
}

json_t *rank_findings(const json_t *result)
{
	const json_t *locality = json_at(result, "locality"), *numa = json_at(result, "numa"),
		     *sharing = json_at(result, "sharing");
	uint64_t remote = json_count_at(numa, "memory.remote") * PRICE_REMOTE;
	uint64_t all = json_count_at(locality, "cycles") + sharing_cycles(sharing) +
		       (is_forecast(result) ? 0 : remote);
	g_autoptr(json_t) findings = json_array(), forecasts = json_array();
	json_t *notes = json_array();

	take_findings(findings, locality, all);
	if (result_has_runs(result)) {
		take_findings(findings, sharing, all);
		take_notes(notes, sharing);
	} else {
		note_samples(notes, locality);
	}
	if (is_forecast(result)) {
		take_findings(forecasts, numa, all + remote);
	} else {
		take_findings(findings, numa, all);
		take_notes(notes, numa);
	}
	return json_pack("{s:I s:o s:o s:o}", "cycles", (json_int_t)all, "findings",
			 findings_in_order(findings), "forecasts", findings_in_order(forecasts),
			 "notes", notes);
}
