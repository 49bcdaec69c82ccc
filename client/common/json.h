/* Building results, and reading them back. */
#pragma once

#include "client/common/containers.h"
#include "common/cleanup.h"
#include "common/escape.h"

/* Declares `item`, and its position as `item`_index. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument.
#define FOR_EACH_JSON(item, array)                                     \
	for (size_t item##_index = 0; !item##_index; item##_index = 1) \
		for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)
// NOLINTEND(bugprone-macro-parentheses)

/* "0x...", since many readers of JSON keep only 53 bits of a number. */
json_t *json_address(uint64_t address);
void json_set_count(json_t *object, const char *key, uint64_t count);
json_t *json_counts(const uint64_t *counts, size_t length);

/* `path` is a member's name, or several joined by dots. What is missing reads as NULL, 0 or "". */
json_t *json_at(const json_t *object, const char *path);
/* Also reads what json_address() makes. */
uint64_t json_count_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);

/* A new array of the first `limit` rows (0: all), in stable order of a count. */
json_t *json_sorted(const json_t *rows, const char *path, bool largest_first, size_t limit);
