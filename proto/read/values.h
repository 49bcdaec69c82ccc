/* Turns the misses of a group of runs back into their values. */
#pragma once

#include "proto/format/predict.h"
#include "proto/format/varint.h"

#define GROUP_VALUES 1024
/* Whole rows are read and written, whatever part of one a run has. */
#define GROUP_VALUE_ROOM (GROUP_VALUES + BLOCK_MAX_VALUES + ROW_VALUES)
/* A literal is loaded as a whole word, so this many bytes after its section must be readable. */
#define LITERAL_PADDING 8
/* The hits before a miss. No chunk has as many. */
#define MAX_GAP (UINT64_C(1) << 32)
#define NO_MORE_MISSES (UINT64_C(1) << 40)

struct value_decoder {
	struct span misses, literals;
	struct value_row *rows;
	uint64_t hits;		     /* before the next miss */
	struct recent_misses recent; /* the last is the one to come */
};

/* The part of a run that lies in one row. */
struct row_part {
	uint16_t row;
	uint16_t left; /* the run's values from here on */
};

/* The spans and the rows must be set. */
void value_decoder_start(struct value_decoder *decoder);
/* The parts hold `count` values. `out` has room for ROW_VALUES more. */
void value_decoder_take(struct value_decoder *decoder, const struct row_part *parts, size_t count,
			uint64_t *out);
