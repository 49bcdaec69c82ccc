#include "client/report/analyses/sharing/matrix.h"

static uint64_t one_way(const struct sparse *matrix, uint32_t from, uint32_t to)
{
	const uint64_t *count = sparse_find(matrix, from, to);

	return count ? *count : 0;
}

static json_int_t both_ways(const struct sparse *matrix, uint32_t a, uint32_t b)
{
	return one_way(matrix, a, b) + one_way(matrix, b, a);
}

static void add_cell(void *sum, uint32_t from, uint64_t to, void *count)
{
	*SPARSE_AT(sum, uint64_t, from, to) += *(uint64_t *)count;
}

void matrix_add(struct sparse *sum, const struct sparse *part)
{
	sparse_visit(part, add_cell, sum);
}

/* Each is the lower thread above the higher. */
static void collect_pair(void *pairs, uint32_t from, uint64_t to, void *count)
{
	if (*(uint64_t *)count)
		g_array_append_vals(pairs, &(uint64_t){MIN(from, to) << 32 | MAX(from, to)}, 1);
}

json_t *matrix_pairs(const struct sparse *matrix)
{
	g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(uint64_t));
	json_t *json = json_array();

	sparse_visit(matrix, collect_pair, pairs);
	SORT_NUMBERS(pairs);
	FOR_EACH (const uint64_t, pair, pairs) {
		uint32_t low = *pair >> 32, high = *pair;

		if ((const char *)pair == pairs->data || pair[-1] != *pair)
			json_array_append_new(json, json_pack("[i i I]", low, high,
							      both_ways(matrix, low, high)));
	}
	return json;
}

json_t *matrix_rows(const struct sparse *matrix, uint32_t threads)
{
	json_t *rows = json_array();

	for (uint32_t a = 0; a < threads; a++) {
		json_t *row = json_array();

		for (uint32_t b = 0; b < threads; b++)
			json_array_append_new(row, json_integer(both_ways(matrix, a, b)));
		json_array_append_new(rows, row);
	}
	return rows;
}

void matrix_write_csv(const struct sparse *matrix, uint32_t threads, FILE *file)
{
	for (uint32_t a = threads; a--;)
		for (uint32_t b = 0; b < threads; b++)
			fprintf(file, "%lld%c", both_ways(matrix, a, b),
				b + 1 < threads ? ',' : '\n');
	fputc('\n', file);
}
