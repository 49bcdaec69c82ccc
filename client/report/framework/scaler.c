#include "client/report/framework/scaler.h"

/* Counts are JSON integers, which are signed. */
#define LARGEST_ESTIMATE 0x1p56

struct sums {
	double of[SCALER_GROUPS + 1];
};

void scaler_begin_series(struct scaler *scaler)
{
	struct dense **series = DENSE_AT(&scaler->series, struct dense *, scaler->series_count++);

	*series = *series ?: SCOPE_NEW(struct dense, 1);
}

static uint64_t estimate_of(const struct scaler *scaler, const struct sums *sums)
{
	double sum = 0;

	for (unsigned group = 0; group < SCALER_GROUPS; group++)
		sum += group == scaler->variant ? 0 : sums->of[group];
	if (scaler->variant == VARIANT_OTHER_PACE)
		sum = sums->of[VARIANT_OTHER_PACE];
	return (uint64_t)MIN(sum * scaler->weight + 0.5, LARGEST_ESTIMATE);
}

static void add(struct scaler *scaler, size_t *position, uint64_t count)
{
	*position = *position ?: ++scaler->sum_count;

	struct sums *sums = DENSE_AT(&scaler->sums, struct sums, *position - 1);

	sums->of[scaler->variant] += scaler->weight * (double)count;
	sums->of[VARIANT_OTHER_PACE] += scaler->other_weight * (double)count;
}

void scaler_take(struct scaler *scaler, size_t position, void *counters, size_t bytes)
{
	struct dense *series = *DENSE_AT(&scaler->series, struct dense *, scaler->series_count - 1);

	FOR_EACH_ITEM (uint64_t, counter, counters, bytes / sizeof(uint64_t)) {
		size_t known = scaler->action == SCALER_RESTORES && position < series->count
				       ? *DENSE_AT(series, size_t, position)
				       : 0;

		if (*counter && scaler->action == SCALER_ADDS)
			add(scaler, DENSE_AT(series, size_t, position), *counter);
		*counter =
			known ? estimate_of(scaler, DENSE_AT(&scaler->sums, struct sums, known - 1))
			      : 0;
		position++;
	}
}

void scale_members(struct scaler *scaler, const struct dense *dense, size_t item_size,
		   size_t offset, size_t bytes)
{
	scaler_begin_series(scaler);
	for (size_t i = 0; i < dense->count; i++)
		scaler_take(scaler, i * (bytes / sizeof(uint64_t)),
			    (char *)dense->items + i * item_size + offset, bytes);
}

void scale_rows(struct scaler *scaler, const struct table *table, size_t first_row, size_t offset,
		size_t bytes)
{
	scaler_begin_series(scaler);
	for (size_t i = first_row; i < table->count; i++)
		scaler_take(scaler, i * (bytes / sizeof(uint64_t)),
			    ((char **)table->rows.items)[i] + offset, bytes);
}
