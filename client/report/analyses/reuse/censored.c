#include "client/report/analyses/reuse/censored.h"

static unsigned class_of(uint64_t distance)
{
	unsigned dropped = MAX(g_bit_storage(distance), 3) - 3;

	return 4 * dropped + (distance >> dropped);
}

static uint64_t first_of(unsigned class)
{
	return class < 8 ? class : (uint64_t)(4 + class % 4) << (class / 4 - 1);
}

void censored_count(struct censored *counts, const struct distances *distances, uint64_t distance)
{
	if (distance == DISTANCE_COLD)
		counts->at_least[class_of(distances->lines - 1)]++;
	else
		counts->reuses[class_of(distance)]++;
}

static uint64_t sum_of(const uint64_t *classes, unsigned first, unsigned end)
{
	uint64_t sum = 0;

	for (unsigned class = first; class < MIN(end, DISTANCE_CLASSES); class ++)
		sum += classes[class];
	return sum;
}

static json_t *histogram_of(const struct censored *counts)
{
	json_t *rows = json_array();

	for (uint64_t from = 0, end = 1; sum_of(counts->reuses, class_of(from), UINT_MAX);
	     from = end, end *= 2)
		json_array_append_new(rows,
				      json_pack("{s:I s:I s:I}", "from", (json_int_t)from, "to",
						(json_int_t)end - 1, "count",
						(json_int_t)sum_of(counts->reuses, class_of(from),
								   class_of(end))));
	return rows;
}

/* It ends where no burst has touched so many lines. */
static json_t *curve_of(const struct censored *counts, unsigned shift, uint64_t touches)
{
	json_t *rows = json_array();

	for (unsigned class = 1; sum_of(counts->at_least, class, UINT_MAX); class ++) {
		uint64_t least = sum_of(counts->reuses, class, UINT_MAX) +
				 sum_of(counts->at_least, class, UINT_MAX);
		uint64_t most = least + sum_of(counts->at_least, 0, class),
			 middle = (least + most) / 2;
		json_t *row = json_pack(
			"{s:I s:I s:f}", "size", (json_int_t)first_of(class) << shift, "misses",
			(json_int_t)middle, "miss_ratio", share_of(middle, touches));

		doubt_add(row, "misses", (double)least, (double)most);
		doubt_add(row, "miss_ratio", share_of(least, touches), share_of(most, touches));
		json_array_append_new(rows, row);
	}
	return rows;
}

void censored_report(const struct censored *counts, unsigned shift, json_t *result)
{
	uint64_t unknown = sum_of(counts->at_least, 0, UINT_MAX);
	uint64_t touches = unknown + sum_of(counts->reuses, 0, UINT_MAX);

	json_set_count(result, "accesses", touches);
	json_set_count(result, "unknown", unknown);
	json_object_set_new(result, "histogram", histogram_of(counts));
	json_object_set_new(result, "curve", curve_of(counts, shift, touches));
	add_finding(result, "no_verdict", false, NULL,
		    "%.1f%% of accesses are a line's first in their burst. Their reuse is unknown, "
		    "and so "
		    "are the program's footprint and working set.",
		    100 * share_of(unknown, touches));
}
