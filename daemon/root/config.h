/* The administrator's settings: tracerd.conf(5). */
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <sys/types.h>

#define MAX_CONNECTIONS 65536
#define MAX_ALLOWED_GROUPS 256

enum resource {
	RESOURCE_CONNECTIONS,
	RESOURCE_TRACES,
	RESOURCE_THREADS,
	RESOURCE_MEMORY,
	RESOURCE_COUNT,
};

/* UINT64_MAX is no limit. */
struct config {
	gid_t groups[MAX_ALLOWED_GROUPS];
	size_t group_count; /* 0 lets everybody in */
	unsigned modes;	    /* a bit for each enum trace_mode */
	bool yama_broker, perf_broker;
	uint64_t per_user[RESOURCE_COUNT], total[RESOURCE_COUNT];
	uint64_t connection_rate; /* per user and second */
	uint64_t trace_time_ns;
};

struct config config_defaults(void);
/* Both leave *config alone on failure, and the error names the line. */
bool config_parse(const char *text, size_t size, const char *name, struct config *config,
		  GError **error);
bool config_load(const char *path, bool must_exist, struct config *config, GError **error);

/* The name of the setting for its total; the one per user ends in "_per_user". */
const char *resource_name(enum resource resource);
