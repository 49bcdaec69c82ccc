/* Where a target's heap can be: its private anonymous memory, but for the main stack and bss. */
#pragma once

#include "client/symbols/symbols.h"

struct span {
	uint64_t start, end;
};

struct heap_region {
	uint64_t start, end;
	bool is_break; /* [heap] */
	bool is_stack; /* a thread's */
};

/* Sorted. */
GArray *heap_regions_read(pid_t tid, const struct module_set *modules);
/* The item that holds this address, or NULL. They are sorted, and each begins as a span does. */
void *span_holding(const GArray *spans, uint64_t address);
