#include "client/report/analyses/dump/events.h"

#include "client/model/events.h"
#include "client/report/framework/output.h"
#include "client/report/framework/x86/names.h"
#include "common/kernel.h"
#include "proto/events.h"

static void add_mapping(json_t *fields, struct event_columns *columns,
			const struct tracerd_mapping *mapping)
{
	if (!mapping)
		return;
	columns->address = mapping->start;
	columns->size = mapping->end - mapping->start;
	json_object_set_new(fields, "permissions",
			    json_sprintf("%c%c%c%c",
					 mapping->flags & TRACERD_MAPPING_READ ? 'r' : '-',
					 mapping->flags & TRACERD_MAPPING_WRITE ? 'w' : '-',
					 mapping->flags & TRACERD_MAPPING_EXECUTE ? 'x' : '-',
					 mapping->flags & TRACERD_MAPPING_SHARED ? 's' : 'p'));
	json_object_set_new(fields, "offset", json_address(mapping->offset));
	json_object_set_new(fields, "path", json_text(mapping->path));
}

static void add_syscall(json_t *fields, const uint64_t *values)
{
	g_autofree char *name = syscall_name(values[0], values[7]);
	json_t *arguments = json_array();

	for (size_t i = 1; i <= 6; i++)
		json_array_append_new(arguments, json_address(values[i]));
	json_object_set_new(fields, "name", json_string(name));
	json_object_set_new(fields, "arguments", arguments);
	if (values[7] == TRACERD_ABI_I386)
		json_object_set_new(fields, "abi", json_string("i386"));
}

static json_t *bits_set(const struct tracerd_event *event)
{
	g_autoptr(GArray) bits = event_bitmap(event);
	json_t *numbers = json_array();

	FOR_EACH (const uint32_t, bit, bits)
		json_array_append_new(numbers, json_integer(*bit));
	return numbers;
}

static json_t *field_value(const struct event_field *field, uint64_t value)
{
	g_auto(GStrv) words = field->words ? g_strsplit(field->words, " ", -1) : NULL;

	if (words && value < g_strv_length(words))
		return json_string(words[value]);
	return field->format == FIELD_HEX ? json_address(value) : json_integer((json_int_t)value);
}

static json_t *data_value(enum data_format format, const struct tracerd_event *event)
{
	const char *text = event->data_size ? event->data : "";

	if (format == DATA_BITMAP)
		return bits_set(event);
	return format == DATA_JSON ? json_loads(text, 0, NULL) : json_text(text);
}

json_t *event_describe(const struct trace *trace, const struct tracerd_record *record,
		       struct event_columns *columns)
{
	const struct event_kind *kind = event_kind(record->kind);
	const uint64_t *values = record->event->fields;
	json_t *fields = json_object();
	int mapping = event_field_index(kind, FIELD_MAPPING);
	int call = event_field_index(kind, FIELD_SYSCALL);
	int signal = event_field_index(kind, FIELD_SIGNAL);

	*columns = (struct event_columns){0};
	for (size_t i = 0; i < TRACERD_EVENT_FIELDS && kind->fields[i].name; i++) {
		const struct event_field *field = &kind->fields[i];

		if (field->format == FIELD_PC)
			columns->pc = values[i];
		else if (field->format == FIELD_ADDRESS)
			columns->address = values[i];
		else if (field->format == FIELD_SIZE)
			columns->size = values[i];
		else
			json_object_set_new(fields, field->name, field_value(field, values[i]));
	}
	if (mapping >= 0)
		add_mapping(fields, columns,
			    tracerd_reader_mapping(trace->reader, values[mapping]));
	if (call >= 0)
		add_syscall(fields, &values[call]);
	if (signal >= 0)
		json_object_set_new(fields, "name", json_text(sigabbrev_np((int)values[signal])));
	if (kind->data)
		json_object_set_new(fields, kind->data_name, data_value(kind->data, record->event));
	return fields;
}
