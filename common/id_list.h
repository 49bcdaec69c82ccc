/* Lists such as "0-11,16-27", to and from ascending arrays of uint32_t. */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* Far above the kernel's NR_CPUS. It keeps "0-4000000000" in a file from taking all memory. */
#define ID_LIMIT (1U << 20)

GArray *id_list_parse(const char *text, GError **error);
char *id_list_format(const GArray *ids);
void id_list_sort(GArray *ids);
/* Removes the ids that are not among `wanted`. */
void id_list_keep(GArray *ids, const GArray *wanted);
