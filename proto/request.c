#include "proto/request.h"

static const char *const mode_names[MODE_COUNT] = {"exact", "step",   "sample",
						   "watch", "faults", "bursts"};

const char *trace_mode_name(enum trace_mode mode)
{
	return mode_names[mode];
}

bool trace_mode_from_name(const char *name, enum trace_mode *mode)
{
	for (enum trace_mode each = 0; each < MODE_COUNT; each++) {
		if (g_ascii_strcasecmp(name, mode_names[each]) == 0) {
			*mode = each;
			return true;
		}
	}
	return false;
}

void request_clear(struct request *request)
{
	g_clear_pointer(&request->header, json_decref);
	g_clear_pointer(&request->others, g_array_unref);
}
