/* Which memory is in huge pages, and which pages the program has given back to the kernel. */
#pragma once

#include "client/common/sparse.h"
#include "client/report/framework/trace.h"

struct paging {
	struct trace *trace;
	unsigned shift;
	bool is_huge_by_default;
	struct dense sizes;  /* by space: a GTree of the ranges that are known, or NULL */
	struct sparse pages; /* a byte for each */

	/* The caller's to set. Is told of each page that was touched and is now gone. */
	void (*forget)(void *context, uint64_t page);
	void *context;
};

void paging_init(struct paging *paging, struct trace *trace, unsigned shift);
void paging_follow(struct paging *paging, uint32_t space, const struct tracerd_record *event);
bool paging_is_huge(struct paging *paging, uint32_t space, uint64_t address);
/* Returns whether the page had been given back. */
bool paging_touch(struct paging *paging, uint32_t space, uint64_t address);
