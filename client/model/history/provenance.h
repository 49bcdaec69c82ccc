/* Where a crash's bad pointer was read from, and who had written it there. */
#pragma once

#include <jansson.h>

/* Reads the exact trace in this file again, and gives each crash in the list its "provenance". */
void provenance_add(const char *path, json_t *findings);
