#include "common/id_list.h"

#include <stdlib.h>

static int compare_ids(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

void id_list_sort(GArray *ids)
{
	g_array_sort(ids, compare_ids);
}

void id_list_keep(GArray *ids, const GArray *wanted)
{
	uint32_t *id = (uint32_t *)ids->data;
	size_t kept = 0;

	for (size_t i = 0; i < ids->len && wanted->len; i++)
		if (bsearch(&id[i], wanted->data, wanted->len, sizeof(*id), compare_ids))
			id[kept++] = id[i];
	g_array_set_size(ids, kept);
}

static bool append_range(GArray *ids, const char *range)
{
	g_auto(GStrv) ends = g_strsplit(range, "-", 2);
	guint64 first, last;

	if (!ends[0] ||
	    !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, ID_LIMIT, &first, NULL))
		return false;
	last = first;
	if (ends[1] &&
	    !g_ascii_string_to_unsigned(g_strstrip(ends[1]), 10, first, ID_LIMIT, &last, NULL))
		return false;
	for (uint32_t id = first; id <= last; id++)
		g_array_append_val(ids, id);
	return ids->len <= ID_LIMIT;
}

GArray *id_list_parse(const char *text, GError **error)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autofree char *stripped = g_strstrip(g_strdup(text ? text : ""));
	g_auto(GStrv) ranges = g_strsplit(stripped, ",", -1);

	for (char **range = ranges; *range; range++) {
		if (!append_range(ids, *range)) {
			fail(error, ERROR_USAGE, "'%s' is not a list such as 0-11,16-27", stripped);
			return NULL;
		}
	}
	id_list_sort(ids);
	return g_steal_pointer(&ids);
}

char *id_list_format(const GArray *ids)
{
	const uint32_t *id = (const uint32_t *)ids->data;
	GString *text = g_string_new("");

	for (size_t first = 0, last = 0; first < ids->len; first = ++last) {
		while (last + 1 < ids->len && id[last + 1] == id[last] + 1)
			last++;
		g_string_append_printf(text, "%s%u", first ? "," : "", id[first]);
		if (last > first)
			g_string_append_printf(text, "-%u", id[last]);
	}
	return g_string_free(text, false);
}
