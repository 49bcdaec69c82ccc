#include "client/report/analyses/heap/usage.h"

#include "client/model/findings/findings.h"
#include "client/report/framework/results.h"

json_t *usage_to_json(struct usage usage)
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

static json_t *by_stack(struct program *program, unsigned top,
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
	FOR_EACH_ITEM (const struct share, share, shares->data, MIN(shares->len, top ?: UINT_MAX)) {
		json_t *row = usage_to_json(share->usage);

		json_set_count(row, "allocations", share->site->total.blocks);
		json_object_set_new(row, "stack",
				    frames_of_stack(program, share->site->space, share->stack));
		json_array_append_new(rows, row);
	}

	json_t *result = usage_to_json(total);

	json_object_set_new(result, "stacks", rows);
	return result;
}

json_t *usage_at_peak(struct program *program, unsigned top)
{
	return by_stack(program, top, site_at_peak);
}

json_t *usage_at_end(struct program *program, unsigned top)
{
	return by_stack(program, top, still_live);
}

void usage_print(FILE *out, const char *before, const json_t *usage)
{
	uint64_t blocks = json_count_at(usage, "blocks");

	fprintf(out, "%s%s bytes in %s block%s\n", before,
		count_text(json_count_at(usage, "bytes")), count_text(blocks), plural(blocks));
}

void usage_print_stacks(FILE *out, const char *title, const json_t *usage)
{
	usage_print(out, title, usage);
	FOR_EACH_JSON (row, json_at(usage, "stacks")) {
		usage_print(out, "  ", row);
		frames_print(out, json_at(row, "stack"));
	}
}
