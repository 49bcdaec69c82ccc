#include "client/common/json.h"

#include <inttypes.h>

json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

void json_set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

json_t *json_at(const json_t *object, const char *path)
{
	const char *dot = NULL;

	for (; (dot = strchr(path, '.')); path = dot + 1)
		object = json_object_getn(object, path, dot - path);
	return json_object_get(object, path);
}

uint64_t json_count_at(const json_t *object, const char *path)
{
	const json_t *value = json_at(object, path);

	return json_is_string(value) ? g_ascii_strtoull(json_string_value(value), NULL, 16)
				     : (uint64_t)json_integer_value(value);
}

const char *json_text_at(const json_t *object, const char *path)
{
	return json_string_value(json_at(object, path)) ?: "";
}

json_t *json_counts(const uint64_t *counts, size_t length)
{
	json_t *array = json_array();

	for (size_t i = 0; i < length; i++)
		json_array_append_new(array, json_integer((json_int_t)counts[i]));
	return array;
}

json_t *json_sorted(const json_t *rows, const char *path, bool largest_first, size_t limit)
{
	struct keyed {
		uint64_t key;
		json_t *row;
	};
	g_autoptr(GArray) order = g_array_new(false, false, sizeof(struct keyed));
	json_t *sorted = json_array();

	FOR_EACH_JSON (row, rows)
		g_array_append_vals(order, &(struct keyed){json_count_at(row, path), row}, 1);
	sort_by_number(order, 0, sizeof(uint64_t), largest_first);
	FOR_EACH_ITEM (struct keyed, each, order->data, MIN(order->len, limit ?: SIZE_MAX))
		json_array_append(sorted, each->row);
	return sorted;
}
