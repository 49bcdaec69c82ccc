/* The names that a JIT compiler has written for perf: lines of "START SIZE name", in hexadecimal.
 */
#include "client/symbols/jit_map.h"

#include "client/symbols/image.h"

#define MOST_NAMES 3

struct jit_symbol {
	uint64_t start, end;
	uint64_t reach; /* the highest end up to this one */
	const char *name;
};

GArray *jit_map_parse(char *text)
{
	GArray *map = g_array_new(false, false, sizeof(struct jit_symbol));
	uint64_t reach = 0;

	for (char *line, *rest; (line = strsep(&text, "\n"));) {
		uint64_t start = g_ascii_strtoull(line, &rest, 16);
		uint64_t size = g_ascii_strtoull(rest, &rest, 16);

		if (size && start + size > start && *g_strstrip(rest))
			g_array_append_val(map,
					   ((struct jit_symbol){start, start + size, 0, rest}));
	}
	SORT_BY(map, struct jit_symbol, start);
	FOR_EACH (struct jit_symbol, symbol, map)
		symbol->reach = reach = MAX(reach, symbol->end);
	return map;
}

char *jit_map_name(const GArray *map, uint64_t pc)
{
	const struct jit_symbol *all = (const void *)map->data;
	const char *names[MOST_NAMES + 1] = {0};
	size_t count = 0;

	for (size_t i = count_up_to(map, pc); i-- > 0 && all[i].reach > pc;) {
		if (all[i].end <= pc || g_strv_contains(names, all[i].name))
			continue;
		if (count == MOST_NAMES)
			return NULL;
		names[count++] = all[i].name;
	}
	return count ? g_strjoinv(" or ", (char **)names) : NULL;
}
