#include "proto/request.h"

#include "proto/wire.h"

#include <stddef.h>

enum member_kind {
	FLAG,
	NUMBER,
};

static const char *const mode_names[MODE_COUNT] = {"exact", "step", "sample", "watch", "faults"};

/* A member that is absent is false or 0, so only those in use are sent. */
static const struct member {
	const char *name;
	size_t offset;
	enum member_kind kind;
} members[] = {
	{"launched", offsetof(struct request, launched), FLAG},
	{"follow", offsetof(struct request, follow), FLAG},
	{"wait_for_reader", offsetof(struct request, wait_for_reader), FLAG},
	{"seccomp_vouched", offsetof(struct request, seccomp_vouched), FLAG},
	{"allocations", offsetof(struct request, allocations), FLAG},
	{"function", offsetof(struct request, function), FLAG},
	{"watch", offsetof(struct request, watch), FLAG},
	{"duration_ns", offsetof(struct request, duration_ns), NUMBER},
	{"max_size", offsetof(struct request, max_size), NUMBER},
	{"trace_after", offsetof(struct request, trace_after), NUMBER},
	{"trace_for", offsetof(struct request, trace_for), NUMBER},
	{"retrace_every", offsetof(struct request, retrace_every), NUMBER},
	{"max_records", offsetof(struct request, max_records), NUMBER},
	{"frequency", offsetof(struct request, frequency), NUMBER},
	{"cache_size", offsetof(struct request, cache_size), NUMBER},
};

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

json_t *request_to_json(const struct request *request)
{
	json_t *json = json_pack("{s:i, s:s, s:O*}", "pid", request->pid, "mode",
				 trace_mode_name(request->mode), "header", request->header);

	for (const struct member *m = members; m < members + G_N_ELEMENTS(members); m++) {
		const void *field = (const char *)request + m->offset;

		if (m->kind == FLAG && *(const bool *)field)
			json_object_set_new(json, m->name, json_true());
		/* JSON integers are signed, and no trace reaches a larger limit. */
		if (m->kind == NUMBER && *(const uint64_t *)field)
			json_object_set_new(json, m->name,
					    json_integer(MIN(*(const uint64_t *)field, INT64_MAX)));
	}
	return json;
}

static bool bad_member(GError **error, const char *name, const char *expected)
{
	g_set_error(error, WIRE_FAILURE, WIRE_FAILURE_MALFORMED, "the request's %s is not %s", name,
		    expected);
	return false;
}

static bool read_member(const struct member *member, const json_t *value, void *field,
			GError **error)
{
	if (member->kind == FLAG) {
		*(bool *)field = json_is_true(value);
		return json_is_boolean(value) || bad_member(error, member->name, "true or false");
	}
	*(uint64_t *)field = json_integer_value(value);
	return (json_is_integer(value) && json_integer_value(value) >= 0) ||
	       bad_member(error, member->name, "a whole number");
}

bool request_from_json(const json_t *json, struct request *request, GError **error)
{
	json_int_t pid = json_integer_value(json_object_get(json, "pid"));
	const char *mode = json_string_value(json_object_get(json, "mode"));
	json_t *header = json_object_get(json, "header");
	struct request parsed = {.pid = pid};

	if (pid <= 0 || pid > INT32_MAX)
		return bad_member(error, "pid", "a process id");
	if (!mode || !trace_mode_from_name(mode, &parsed.mode))
		return bad_member(error, "mode", "one that this tracerd knows");
	if (header && !json_is_object(header))
		return bad_member(error, "header", "an object");
	for (const struct member *m = members; m < members + G_N_ELEMENTS(members); m++) {
		const json_t *value = json_object_get(json, m->name);

		if (value && !read_member(m, value, (char *)&parsed + m->offset, error))
			return false;
	}
	parsed.header = header ? json_incref(header) : json_object();
	*request = parsed;
	return true;
}

void request_clear(struct request *request)
{
	g_clear_pointer(&request->header, json_decref);
}
