/* Names for generated code, from a perf-PID.map. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* It points into the text, which it changes. Lines that make no sense are left out. */
GArray *jit_map_parse(char *text);
/*
 * NULL if there is none. The file has no times, so an address that was used again is "a or b". The
 * caller frees it.
 */
char *jit_map_name(const GArray *map, uint64_t pc);
