/* The ranks of a job leave their reports in one directory, as JSON, and one of them merges those.
 */
#pragma once

#include "common/error.h"

/* For a launcher's rank: the directory that all of its job choose, and how many they are. Or NULL.
 */
char *gather_directory_of_job(unsigned *ranks);
/* With a trace of -1, or after a failure, it notes that the rank has no report. */
bool gather_leave(const char *directory, int rank, char **words, int trace, GError **error);
/* True for only one caller, once all have left theirs. */
bool gather_is_last(const char *directory, unsigned ranks);
/* Prints the merged report, and removes the directory. */
bool gather_merge(const char *directory, char **words, int out, GError **error);
