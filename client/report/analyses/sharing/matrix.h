/* A communication matrix, as the pairs of threads that have any. */
#pragma once

#include "client/common/sparse.h"

#include <jansson.h>
#include <stdio.h>

/* Adds one table of coherence.matrix's kind to another. */
void matrix_add(struct sparse *sum, const struct sparse *part);

/* [a, b, count] with a < b, in that order. count is M[a][b] + M[b][a]. */
json_t *matrix_pairs(const struct sparse *matrix);
/* A symmetric array of rows, from thread 0 up. */
json_t *matrix_rows(const struct sparse *matrix, uint32_t threads);
/* As numalize has it: from the last thread down, and then an empty line. */
void matrix_write_csv(const struct sparse *matrix, uint32_t threads, FILE *file);
