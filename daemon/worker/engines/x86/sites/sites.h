/* What an engine has worked out about the code at each pc of an address space. */
#pragma once

#include "daemon/worker/engines/perf/collector.h"
#include "daemon/worker/engines/x86/sites/code.h"

struct site_type {
	/* Returns the engine's own findings. */
	void *(*analyse)(struct writer *writer, const struct code *code, uint64_t pc);
	GDestroyNotify free;
};

/*
 * The findings on the code that was at pc when the sample being taken was made, or NULL if that
 * cannot be known. They last until the next call for that pc.
 */
void *sites_find(const struct site_type *type, struct perf_buffer *buffer, uint64_t pc);
