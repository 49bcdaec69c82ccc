/* What the readers of pasted descriptions share. Lines count from 0 here, and from 1 in errors. */
#pragma once

#include "client/common/json.h"
#include "common/topology.h"

/*
 * Each gets all the lines of a file, without mail quoting or spaces around them, and the first that
 * is its own. It sets members of `machine`, which is as in tracerd-topology(5).
 */
bool read_numactl(char **lines, size_t first, json_t *machine, GError **error);
/* Nodes that numactl has described stay, and must agree. */
bool read_lscpu(char **lines, size_t first, json_t *machine, GError **error);
bool read_hwloc(char **lines, size_t first, json_t *machine, GError **error);

bool fail_at(GError **error, size_t line, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The match and the pattern's groups, in any letter case; or NULL. For g_strfreev(). */
char **match_groups(const char *pattern, const char *text);
/* Line *at and those that it was wrapped into, which match `rest`. Leaves *at on the last. */
char *unwrap_line(char **lines, size_t *at, const char *rest, const char *separator);

json_t *json_id_list(const GArray *ids);
/* Takes `cpus`, one list for each physical cache. With 0 ways, usual ones are assumed. */
json_t *describe_cache(unsigned level, const char *type, uint64_t size, uint64_t ways,
		       json_t *cpus);
