/* Files of suppressions, as the manual of Valgrind specifies them for memcheck. */
#pragma once

#include "client/model/findings/findings.h"

/* Appends those that are for memcheck, which join the scope. Errors name the line. */
bool suppressions_read(GPtrArray *suppressions, const char *path, GError **error);
bool suppressions_match(const GPtrArray *suppressions, struct findings *findings,
			const json_t *finding);
