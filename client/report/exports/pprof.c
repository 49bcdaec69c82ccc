/* pprof's profile.proto. It needs only two kinds of protobuf's fields: numbers and bytes. */
#include "client/report/exports/profile.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_DEFAULT_TYPE = 14,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	LOCATION_LINE = 4,
};

struct field {
	unsigned number; /* 0 ends a list */
	uint64_t value;
};

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

struct profile {
	GByteArray *bytes;
	json_t *strings, *functions, *mappings; /* each to its number */
};

static void put_varint(GByteArray *bytes, uint64_t value)
{
	do
		g_byte_array_append(bytes, &(uint8_t){(value & 0x7f) | (value > 0x7f) << 7}, 1);
	while (value >>= 7);
}

static void put_numbers(GByteArray *bytes, const struct field *fields)
{
	for (; fields->number; fields++) {
		put_varint(bytes, fields->number << 3);
		put_varint(bytes, fields->value);
	}
}

static void put_bytes(GByteArray *bytes, unsigned number, const void *data, size_t size)
{
	put_varint(bytes, number << 3 | 2);
	put_varint(bytes, size);
	g_byte_array_append(bytes, data, size);
}

static void put_message(GByteArray *bytes, unsigned number, const struct field *fields)
{
	g_autoptr(GByteArray) message = g_byte_array_new();

	put_numbers(message, fields);
	put_bytes(bytes, number, message->data, message->len);
}

static uint64_t string_of(struct profile *profile, const char *text)
{
	if (!json_object_get(profile->strings, text)) {
		put_bytes(profile->bytes, PROFILE_STRING, text, strlen(text));
		json_set_count(profile->strings, text, json_object_size(profile->strings));
	}
	return json_integer_value(json_object_get(profile->strings, text));
}

/* Sets *id, and returns whether it is new. */
static bool is_numbered_anew(json_t *ids, const char *key, uint64_t *id)
{
	*id = json_integer_value(json_object_get(ids, key));
	if (*id)
		return false;
	*id = json_object_size(ids) + 1;
	json_set_count(ids, key, *id);
	return true;
}

static void put_location(struct profile *profile, uint64_t id, const json_t *row)
{
	uint64_t name = string_of(profile, json_text_at(row, "function"));
	uint64_t file = string_of(profile, json_text_at(row, "file"));
	uint64_t module = string_of(profile, json_text_at(row, "module")), function, mapping;
	g_autofree char *key = g_strdup_printf("%lu %lu", name, file);
	g_autoptr(GByteArray) location = g_byte_array_new();

	/* It has functions, files, lines and inlined frames, so pprof looks for no binary. */
	if (is_numbered_anew(profile->mappings, json_text_at(row, "module"), &mapping))
		put_message(profile->bytes, PROFILE_MAPPING,
			    FIELDS({1, mapping}, {5, module}, {7, 1}, {8, 1}, {9, 1}, {10, 1}));
	if (is_numbered_anew(profile->functions, key, &function))
		put_message(profile->bytes, PROFILE_FUNCTION,
			    FIELDS({1, function}, {2, name}, {4, file}));
	put_numbers(location, FIELDS({1, id}, {2, mapping}));
	put_message(location, LOCATION_LINE,
		    FIELDS({1, function}, {2, json_count_at(row, "line")}));
	put_bytes(profile->bytes, PROFILE_LOCATION, location->data, location->len);
}

static void put_sample(struct profile *profile, uint64_t id, const json_t *row,
		       const char *const *figures)
{
	g_autoptr(GByteArray) sample = g_byte_array_new();

	put_numbers(sample, FIELDS({SAMPLE_LOCATION, id}));
	for (; *figures; figures++)
		put_numbers(sample, FIELDS({SAMPLE_VALUE, json_count_at(row, *figures)}));
	if (json_at(row, "object"))
		put_message(sample, SAMPLE_LABEL,
			    FIELDS({1, string_of(profile, "object")},
				   {2, string_of(profile, json_text_at(row, "object"))}));
	put_bytes(profile->bytes, PROFILE_SAMPLE, sample->data, sample->len);
}

void pprof_write(struct sink *sink, const json_t *report)
{
	const char *const *figures = profile_figures(report);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(json_t) strings = json_object(), functions = json_object(),
			  mappings = json_object();
	struct profile profile = {bytes, strings, functions, mappings};

	/* The first string must be the empty one. */
	string_of(&profile, "");
	for (const char *const *figure = figures; *figure; figure++)
		put_message(bytes, PROFILE_SAMPLE_TYPE,
			    FIELDS({1, string_of(&profile, *figure)},
				   {2, string_of(&profile, "count")}));
	put_numbers(bytes,
		    FIELDS({PROFILE_DEFAULT_TYPE, string_of(&profile, *profile_figures(report))}));
	FOR_EACH_JSON (row, json_at(report, "costs")) {
		put_location(&profile, row_index + 1, row);
		put_sample(&profile, row_index + 1, row, figures);
	}
	for (size_t done = 0; done < bytes->len; done += SINK_BUFFER)
		sink_write(sink, bytes->data + done, MIN(bytes->len - done, SINK_BUFFER));
}
