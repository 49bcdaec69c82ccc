#include "client/report/analyses/dump/lines.h"

#include "client/model/access_line.h"
#include "client/report/analyses/dump/events.h"
#include "client/report/framework/x86/names.h"
#include "common/x86/instruction.h"

/* Room for all numbers of a line, with their names. */
#define NUMBERS_ROOM (500 + VALUE_ROOM)

struct endings {
	char *of[2]; /* an access, the instruction */
};

void lines_append_header(const struct line_style *style, GString *out)
{
	if (style->format == FORMAT_CSV)
		g_string_append_printf(out, "tid,kind,pc,address,size,lane%s%s%s%s%s,detail\n",
				       style->values ? ",value" : "",
				       style->physical ? ",physical" : "",
				       style->times ? ",time,cpu,window" : "",
				       style->symbols ? ",function,location" : "",
				       style->disassembly ? ",disassembly" : "");
}

/* The members of an object, to follow others in a line of JSON. */
static void append_members(GString *out, const json_t *object)
{
	g_autofree char *text = json_dumps(object, JSON_COMPACT | JSON_EMBED | JSON_ENSURE_ASCII);

	if (json_object_size(object))
		g_string_append_printf(out, ",%s", text);
}

static void end_json(GString *out, const struct tracerd_instruction *instruction,
		     const struct place *place, const char *disassembly)
{
	g_autoptr(json_t) members = place ? place_to_json(place) : json_object();
	char bytes[2 * sizeof(instruction->bytes) + 1] = "";

	for (size_t i = 0; instruction && i < instruction->length; i++)
		put_hex(bytes + 2 * i, instruction->bytes[i], 2);
	if (instruction)
		json_object_set_new(members, "bytes", json_string(bytes));
	if (disassembly)
		json_object_set_new(members, "disassembly", json_text(disassembly));
	append_members(out, members);
	g_string_append_c(out, '}');
}

static void end_csv(GString *out, const struct line_style *style, const struct place *place,
		    const char *disassembly, const char *detail)
{
	const char *const cells[] = {place ? place->function : "", place ? place->location : "",
				     disassembly ? disassembly : "", detail};
	const bool wanted[] = {style->symbols, style->symbols, style->disassembly, true};

	for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
		if (wanted[i])
			append_csv_field(g_string_append_c(out, ','), cells[i]);
}

static char *make_ending(struct lines *lines, const struct tracerd_instruction *instruction,
			 bool own_line)
{
	const struct line_style *style = &lines->style;
	const struct place *place =
		style->symbols ? place_of(lines->trace->program, instruction) : NULL;
	g_autofree char *disassembly =
		style->disassembly
			? x86_disassemble(instruction->bytes, instruction->length, instruction->pc)
			: NULL;
	GString *out = g_string_new(NULL);

	if (style->format == FORMAT_JSONL)
		end_json(out, own_line ? instruction : NULL, place, disassembly);
	else if (style->format == FORMAT_CSV)
		end_csv(out, style, place, disassembly, "");
	else if (disassembly)
		g_string_append_printf(out, "  | %s", disassembly);
	return g_string_free(g_string_append_c(out, '\n'), false);
}

static void end_event(const struct line_style *style, json_t *fields, GString *out)
{
	g_autoptr(GString) detail = g_string_new(NULL);
	const char *name = NULL;
	json_t *value = NULL;

	if (style->format == FORMAT_JSONL) {
		append_members(out, fields);
		g_string_append(out, "}\n");
		return;
	}
	json_object_foreach (fields, name, value) {
		g_autofree char *text = json_is_string(value)
						? g_strdup(json_string_value(value))
						: json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

		g_string_append_printf(detail, "%s%s=%s", detail->len ? " " : "", name, text);
	}
	if (style->format == FORMAT_CSV)
		end_csv(out, style, NULL, NULL, detail->str);
	else if (detail->len)
		append_escaped_text(g_string_append(out, "  "), detail->str);
	g_string_append_c(out, '\n');
}

struct row {
	const struct tracerd_batch *batch;
	const struct tracerd_record *record;
	const char *kind;
	struct event_columns columns;
	bool times;
	uint64_t physical; /* 0 if unknown */
};

static bool is_lane(const struct row *row)
{
	return record_is_access(row->record) && row->record->flags & TRACERD_RECORD_LANE;
}

static char *put_csv(char *at, const struct row *row, const struct line_style *style)
{
	at = put_text(put_decimal(at, row->batch->tid), ",");
	at = put_hex(put_text(put_text(at, row->kind), ",0x"), row->columns.pc, 1);
	at = put_hex(put_text(at, ",0x"), row->columns.address, 1);
	at = put_text(put_decimal(put_text(at, ","), row->columns.size), ",");
	if (is_lane(row))
		at = put_decimal(at, row->record->lane);
	if (style->values)
		at = put_value(put_text(at, ","), row->batch, row->record);
	if (style->physical)
		at = put_text(at, ",");
	if (style->physical && row->physical)
		at = put_hex(put_text(at, "0x"), row->physical, 1);
	if (!row->times)
		return at;
	at = put_text(put_decimal(put_text(at, ","), row->batch->time), ",");
	if (row->batch->cpu != UINT32_MAX)
		at = put_decimal(at, row->batch->cpu);
	return put_decimal(put_text(at, ","), row->batch->window);
}

static char *put_json(char *at, const struct row *row)
{
	at = put_decimal(put_text(at, "{\"tid\":"), row->batch->tid);
	at = put_text(put_text(at, ",\"kind\":\""), row->kind);
	at = put_hex(put_text(at, "\",\"pc\":\"0x"), row->columns.pc, 1);
	at = put_hex(put_text(at, "\",\"address\":\"0x"), row->columns.address, 1);
	at = put_decimal(put_text(at, "\",\"size\":"), row->columns.size);
	at = put_decimal(put_text(at, ",\"pid\":"), row->batch->pid);
	at = put_decimal(put_text(at, ",\"window\":"), row->batch->window);
	if (is_lane(row))
		at = put_decimal(put_text(at, ",\"lane\":"), row->record->lane);
	if (record_is_access(row->record) && row->record->element_size)
		at = put_decimal(put_text(at, ",\"element_size\":"), row->record->element_size);
	if (record_is_access(row->record) && row->record->flags & TRACERD_RECORD_BACKWARD)
		at = put_text(at, ",\"backward\":true");

	char *value = put_text(at, ",\"value\":\""),
	     *end = put_value(value, row->batch, row->record);

	if (end > value)
		at = put_text(end, "\"");
	if (row->physical)
		at = put_text(put_hex(put_text(at, ",\"physical\":\"0x"), row->physical, 1), "\"");
	if (row->times)
		at = put_decimal(put_text(at, ",\"time\":"), row->batch->time);
	if (row->times && row->batch->cpu != UINT32_MAX)
		at = put_decimal(put_text(at, ",\"cpu\":"), row->batch->cpu);
	return at;
}

static void begin_text(struct lines *lines, const struct row *row, GString *out)
{
	const struct tracerd_batch *batch = row->batch;
	const struct event_columns *columns = &row->columns;

	if (row->times)
		g_string_append_printf(out, "%" PRIu64 ".%09" PRIu64 " cpu %-3d",
				       batch->time / 1000000000, batch->time % 1000000000,
				       (int)batch->cpu);
	if (record_is_event(row->record)) {
		g_string_append_printf(out, "%7u %s", batch->tid, row->kind);
		if (columns->address)
			g_string_append_printf(out, " 0x%" PRIx64, columns->address);
		if (columns->size)
			g_string_append_printf(out, " %" PRIu64, columns->size);
		if (columns->pc)
			g_string_append_printf(out, " at 0x%" PRIx64, columns->pc);
		return;
	}
	append_access_line(out, lines->trace->program, &lines->tails, batch->tid, row->record);
	if (is_lane(row))
		g_string_append_printf(out, "  lane %u", row->record->lane);
	if (row->physical)
		g_string_append_printf(out, "  physical 0x%" PRIx64, row->physical);
	append_value(out, batch, row->record);
}

void lines_append(struct lines *lines, const struct tracerd_batch *batch,
		  const struct tracerd_record *record, GString *out)
{
	enum line_format format = lines->style.format;
	struct row row = {batch, record, kind_name(record->kind), .times = lines->style.times};
	g_autoptr(json_t) fields = NULL;
	char numbers[NUMBERS_ROOM];

	if (record_is_event(record))
		fields = event_describe(lines->trace, record, &row.columns);
	else
		row.columns = (struct event_columns){record->instruction->pc, record->address,
						     record->size};
	if (!fields)
		row.physical = frames_translate(&lines->trace->program->frames, batch->space,
						record->address);
	if (format == FORMAT_TEXT)
		begin_text(lines, &row, out);
	else
		g_string_append_len(out, numbers,
				    (format == FORMAT_CSV ? put_csv(numbers, &row, &lines->style)
							  : put_json(numbers, &row)) -
					    numbers);
	if (fields) {
		end_event(&lines->style, fields, out);
		return;
	}

	bool own_line = record->kind == TRACERD_INSTR;
	char **ending = &DENSE_AT(&lines->endings, struct endings, record->instruction->index)
				 ->of[own_line];

	if (!*ending)
		*ending = OWNED(make_ending(lines, record->instruction, own_line), g_free);
	g_string_append(out, *ending);
}
