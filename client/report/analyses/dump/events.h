#pragma once

#include "client/report/framework/trace.h"

/* What an event has for the columns that all records share; 0 where it has nothing. */
struct event_columns {
	uint64_t pc, address, size;
};

/* Returns the event's other fields, by name. */
json_t *event_describe(const struct trace *trace, const struct tracerd_record *record,
		       struct event_columns *columns);
