#include "client/report/dump/events.h"

#include "client/report/names.h"
#include "client/report/output.h"

/*
 * The names of each kind's fields, in order. A leading # marks one that reads best in hexadecimal.
 * "pc", "address" and "size" go into the shared columns.
 */
static const char *const field_names[][TRACERD_EVENT_FIELDS] = {
	[TRACERD_THREAD_START] = {"creator", "#stack_pointer", "pc"},
	[TRACERD_THREAD_END] = {"reason", "status"},
	[TRACERD_FORK] = {"child", "#flags"},
	[TRACERD_EXEC] = {"former_tid"},
	[TRACERD_MAP] = {"id"},
	[TRACERD_UNMAP] = {"address", "size"},
	[TRACERD_SYSCALL] = {"number"},
	[TRACERD_SYSCALL_RETURN] = {"number", "result"},
	[TRACERD_SIGNAL] = {"number", "code", "pc", "address", "#handler"},
	[TRACERD_SIGNAL_RETURN] = {"pc"},
	[TRACERD_WINDOW_START] = {"id"},
	[TRACERD_WINDOW_END] = {"id"},
	[TRACERD_LOSS] = {"reason", "count", "pc"},
	[TRACERD_RSEQ_ENTER] = {"pc", "#end", "#abort"},
	[TRACERD_RSEQ_ABORT] = {"pc", "#abort"},
	[TRACERD_SAMPLE] = {"snapshot", "latency", "#source"},
	[TRACERD_WATCH_HIT] = {"snapshot", "watch", "#value", "value_size", "flags"},
	[TRACERD_ALLOCATE] = {"address", "size", "stack", "family", "#flags"},
	[TRACERD_FREE] = {"address", "stack", "family", "size"},
	[TRACERD_AFFINITY] = {"of_tid"},
	[TRACERD_MEMORY_POLICY] = {"mode", "address", "size"},
	[TRACERD_PLACEMENT] = {"address", "size", "node", "page_size"},
	[TRACERD_USABLE_SIZE] = {"address", "size"},
};

static void add_field(json_t *fields, struct event_columns *columns, const char *name,
		      uint64_t value)
{
	if (g_str_equal(name, "pc"))
		columns->pc = value;
	else if (g_str_equal(name, "address"))
		columns->address = value;
	else if (g_str_equal(name, "size"))
		columns->size = value;
	else if (*name == '#')
		json_object_set_new(fields, name + 1, json_address(value));
	else
		json_object_set_new(fields, name, json_integer((json_int_t)value));
}

static void name_reason(json_t *fields, uint64_t reason, const char *const *names)
{
	if (reason < g_strv_length((char **)names))
		json_object_set_new(fields, "reason", json_string(names[reason]));
}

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
	json_t *numbers = json_array();

	for (size_t i = 0; i < 8 * event->data_size; i++)
		if (((const uint8_t *)event->data)[i / 8] >> i % 8 & 1)
			json_array_append_new(numbers, json_integer((json_int_t)i));
	return numbers;
}

json_t *event_describe(const struct trace *trace, const struct tracerd_record *record,
		       struct event_columns *columns)
{
	const struct tracerd_event *event = record->event;
	const char *text = event->data_size ? event->data : "";
	json_t *fields = json_object();

	*columns = (struct event_columns){0};
	for (size_t i = 0; record->kind < G_N_ELEMENTS(field_names) && field_names[record->kind][i];
	     i++)
		add_field(fields, columns, field_names[record->kind][i], event->fields[i]);

	switch (record->kind) {
	case TRACERD_THREAD_START:
		json_object_set_new(fields, "name", json_text(text));
		break;
	case TRACERD_THREAD_END:
		name_reason(fields, event->fields[0],
			    (const char *[]){"exited", "detached", "exec", NULL});
		break;
	case TRACERD_EXEC:
		json_object_set_new(fields, "path", json_text(text));
		break;
	case TRACERD_MAP:
		add_mapping(fields, columns,
			    tracerd_reader_mapping(trace->reader, event->fields[0]));
		break;
	case TRACERD_SYSCALL:
		add_syscall(fields, event->fields);
		break;
	case TRACERD_SIGNAL:
		json_object_set_new(fields, "name", json_text(sigabbrev_np((int)event->fields[0])));
		break;
	case TRACERD_LOSS:
		name_reason(fields, event->fields[0],
			    (const char *[]){"samples", "throttled", "untraced_code", "accesses",
					     NULL});
		break;
	case TRACERD_CRASH:
		json_object_set_new(fields, "report", json_loads(text, 0, NULL));
		break;
	case TRACERD_AFFINITY:
		json_object_set_new(fields, "cpus", bits_set(event));
		break;
	case TRACERD_MEMORY_POLICY:
		json_object_set_new(fields, "nodes", bits_set(event));
		break;
	default:
		break;
	}
	return fields;
}
