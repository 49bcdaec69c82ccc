/*
 * The kinds of event, each described once. The writer, the reader, `dump` and `cut` follow this
 * table, so a new kind needs its number in tracerd.h and a row in events.c.
 */
#pragma once

#include "proto/tracerd.h"

#include <stdbool.h>

/* For how long an event matters. All but the first are layout events, which every share gets. */
enum event_reach {
	REACH_MOMENT,
	REACH_TRACE,  /* it bounds a process or a window; a cut has its own bounds */
	REACH_THREAD, /* a cut keeps it from before its start, if it keeps the thread */
	REACH_SPACE,  /* likewise, if it keeps any thread of the address space */
	REACH_RANGE,  /* the space's if its FIELD_SIZE is not 0, else the thread's */
};

enum field_format {
	FIELD_DECIMAL,
	FIELD_HEX,
	/* These three are what an access has too. */
	FIELD_PC,
	FIELD_ADDRESS,
	FIELD_SIZE,
	FIELD_MAPPING, /* its id */
	FIELD_SIGNAL,
	FIELD_SYSCALL, /* its number; six arguments and the ABI follow */
};

enum data_format {
	DATA_NONE,
	DATA_TEXT,
	DATA_JSON,
	DATA_BITMAP,
};

struct event_field {
	const char *name;
	enum field_format format;
	const char *words; /* for the values from 0, with spaces between; or NULL */
};

struct event_kind {
	const char *name;
	enum event_reach reach;
	bool announces; /* it belongs to the instruction after it, not to the one before */
	struct event_field fields[TRACERD_EVENT_FIELDS]; /* up to one without a name */
	const char *data_name;
	enum data_format data;
};

/* For a kind that is no event, or is newer than we are: a row with no name and no fields. */
const struct event_kind *event_kind(unsigned kind);
/* The place of the kind's field of this format, or -1. */
int event_field_index(const struct event_kind *kind, enum field_format format);

static inline bool is_layout_event(unsigned kind)
{
	return event_kind(kind)->reach != REACH_MOMENT;
}
