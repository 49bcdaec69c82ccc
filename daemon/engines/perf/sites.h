/* What an engine has worked out about the code at each pc of an address space. */
#pragma once

#include "daemon/engines/perf/code.h"
#include "daemon/engines/perf/feed.h"

struct site_type {
	/* Returns the engine's own findings. */
	void *(*study)(struct writer *writer, const struct code *code, uint64_t pc);
	GDestroyNotify free;
};

GHashTable *sites_new(void);

/*
 * The findings on the code that was at pc when the sample being taken was made, or NULL if that
 * cannot be known. They last until the next call for that pc.
 */
void *sites_find(GHashTable *sites, const struct site_type *type, struct tap *tap, uint64_t pc);
