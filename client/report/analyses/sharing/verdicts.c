#include "client/report/analyses/sharing/verdicts.h"

/* A line lists its busiest threads, and each of those its busiest sites. */
#define SIDES_LISTED 64
#define SITES_LISTED 4
#define SIDES_PRINTED 6

static const char *const verdict_names[] = {"false", "unknown", "true"};
static const struct counters transfer_counters = {
	(const char *const[]){"transfers", "true_transfers", "false_transfers"}, 3, 0};

struct context {
	struct trace *trace;
	const struct coherence *lines;
};

/* Such as "0-7,16-23". */
static json_t *offsets_to_json(uint64_t mask, unsigned shift)
{
	g_autoptr(GString) text = g_string_new("");
	unsigned scale = shift > 6 ? shift - 6 : 0;

	for (uint64_t first = 0, end; first < 64; first = end + 1) {
		for (end = first; end < 64 && mask >> end & 1;)
			end++;
		if (end == first)
			continue;
		g_string_append_printf(text, "%s%lu", text->len ? "," : "", first << scale);
		if ((end - first) << scale > 1)
			g_string_append_printf(text, "-%lu", (end << scale) - 1);
	}
	return json_string(text->str);
}

static json_t *site_to_json(const struct context *context, const struct site *site)
{
	struct objects *objects = context->trace->objects;
	const struct object *object = objects_get(objects, site->data.object);
	json_t *json = place_to_json(place_of(context->trace->program, site->instruction));
	g_autofree char *field = object_spot(objects, object, site->address, site->data.base);

	json_object_set_new(json, "field", json_text(field));
	json_object_set_new(json, "kind", json_string(site->write ? "write" : "read"));
	json_object_set_new(json, "address", json_address(site->address));
	json_set_count(json, "size", site->size);
	json_set_count(json, "transfers", coherence_scaled(context->lines, site->transfers));
	return json;
}

static json_t *stores_first(const json_t *sites)
{
	g_autoptr(json_t) ranked = json_sorted(sites, "transfers", true, 0);
	json_t *listed = json_array();

	for (int writes = 1; writes >= 0; writes--)
		FOR_EACH_JSON (site, ranked)
			if (g_str_equal(json_text_at(site, "kind"), "write") == writes &&
			    json_array_size(listed) < SITES_LISTED)
				json_array_append(listed, site);
	return listed;
}

static json_t *side_to_json(const struct context *context, const struct side *side)
{
	json_t *json = thread_to_json(context->trace->program, side->thread);
	g_autoptr(json_t) sites = json_array();

	for (uint32_t i = 0; i < side->site_count; i++)
		json_array_append_new(sites, site_to_json(context, &side->sites[i]));
	json_set_count(json, "transfers", coherence_scaled(context->lines, side->transfers));
	json_object_set_new(json, "read", offsets_to_json(side->read, context->lines->shift));
	json_object_set_new(json, "written", offsets_to_json(side->written, context->lines->shift));
	json_object_set_new(json, "sites", stores_first(sites));
	return json;
}

static const struct object *busiest_object(const struct context *context,
					   const struct contention *line)
{
	const struct site *busiest = NULL;

	for (const struct side *side = line->sides; side < line->sides + line->side_count; side++)
		for (uint32_t i = 0; i < side->site_count; i++)
			if (!busiest || side->sites[i].transfers > busiest->transfers)
				busiest = &side->sites[i];
	/* The transfer that made the line followed left a site. */
	g_assert(busiest);
	return objects_get(context->trace->objects, busiest->data.object)->whole;
}

static json_t *line_to_json(const struct context *context, const struct contention *line)
{
	json_t *json =
		json_pack("{s:o s:s s:o}", "address", json_address(line->address), "verdict",
			  verdict_names[contention_verdict(line)], "object",
			  object_to_json(context->trace->objects, busiest_object(context, line)));
	struct transfers transfers = {
		coherence_scaled(context->lines, line->transfers),
		coherence_scaled(context->lines, line->verdicts[VERDICT_TRUE]),
		coherence_scaled(context->lines, line->verdicts[VERDICT_FALSE])};
	g_autoptr(GArray) ranked = g_array_new(false, false, sizeof(struct side));
	json_t *sides = json_array();

	counters_to_json(&transfer_counters, &transfers, json);
	json_set_count(json, "threads", line->side_count);
	g_array_append_vals(ranked, line->sides, line->side_count);
	RANK_BY(ranked, struct side, transfers);
	FOR_EACH_ITEM (const struct side, side, ranked->data, MIN(ranked->len, SIDES_LISTED))
		json_array_append_new(sides, side_to_json(context, side));
	json_object_set_new(json, "sides", sides);
	return json;
}

static const json_t *first_site(const json_t *side)
{
	return json_array_get(json_at(side, "sites"), 0);
}

static bool is_selected(const struct contention *line)
{
	FOR_EACH_ITEM (const struct side, side, line->sides, line->side_count)
		FOR_EACH_ITEM (const struct site, site, side->sites, side->site_count)
			if (!site->data.is_left_out)
				return true;
	return false;
}

void verdicts_report(json_t *result, struct trace *trace, const struct coherence *lines)
{
	struct context context = {trace, lines};
	json_t *table = json_array();

	counters_to_json(&transfer_counters, &lines->transfers, result);
	json_set_count(result, "followed_from", lines->threshold);
	FOR_EACH_POINTER (const struct contention, line, lines->followed)
		if (json_array_size(table) < ((size_t)settings.top ?: SIZE_MAX) &&
		    is_selected(line))
			json_array_append_new(table, line_to_json(&context, line));
	json_object_set_new(result, "lines", table);
	add_object_table(result, trace, &transfer_counters, &lines->by_object);
	add_code_tables(result, trace, &transfer_counters, &lines->by_instruction,
			&lines->instructions);
}

static void print_line_of(const json_t *line, FILE *out)
{
	print_line(out, "  %s  %s transfers, %s sharing, %lu threads, in %s",
		   json_text_at(line, "address"), count_text(json_count_at(line, "transfers")),
		   json_text_at(line, "verdict"), json_count_at(line, "threads"),
		   json_text_at(line, "object.name"));
	FOR_EACH_JSON (side, json_at(line, "sides")) {
		const json_t *site = first_site(side);
		const char *written = json_text_at(side, "written");
		/* What it wrote before the line was shared has no site. */
		bool writes = *written && !g_str_equal(json_text_at(site, "kind"), "read");

		if (side_index == SIDES_PRINTED)
			break;

		g_autofree char *where = g_strdup_printf(
			": %s at %s in %s", json_text_at(site, "field"),
			json_text_at(site, "location"), json_text_at(site, "function"));

		print_line(out, "    T%-3lu %s bytes %s%s", json_count_at(side, "thread"),
			   writes ? "writes" : "reads ",
			   writes ? written : json_text_at(side, "read"), site ? where : "");
	}
}

void verdicts_print(const json_t *result, FILE *out)
{
	const struct column *counts = COLUMNS({"transfers", "transfers", COLUMN_COUNT},
					      {"true", "true_transfers", COLUMN_COUNT},
					      {"false", "false_transfers", COLUMN_COUNT});

	FOR_EACH_JSON (line, json_at(result, "lines")) {
		if (!line_index)
			fputs("\nLines by transfers\n", out);
		print_line_of(line, out);
	}
	print_joined(out, "By object", json_at(result, "objects"), counts, object_columns);
	print_joined(out, "By field", json_at(result, "fields"), counts, field_columns);
	print_joined(out, "By source line", json_at(result, "source_lines"), counts, line_columns);
}
