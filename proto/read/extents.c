#include "proto/read/extents.h"

#include <string.h>

/* Bytes in a nanosecond, far above what one core reaches: in memory that is there, and in memory
 * that the kernel has yet to fault in. */
#define FASTEST_ACCESS 1024
#define FASTEST_GROWTH 64
/* Stands in for a time that is not known. At FASTEST_GROWTH it is enough for 1 TiB. */
#define LONG_ENOUGH (UINT64_C(1) << 34)
/* For a trace whose clock says nothing. */
#define LEAST_TIME (UINT64_C(1) << 20)
#define LARGEST_STACK (UINT64_C(1) << 40)

void extents_add(struct extents *extents, const struct tracerd_mapping *mapping)
{
	if (mapping->end > USER_SPACE_END)
		return;
	if (extents->mapped < USER_SPACE_END)
		extents->mapped += mapping->end - mapping->start;
	if (strcmp(mapping->path, "[stack]") == 0 && mapping->end > extents->stack_top)
		extents->stack_top = mapping->end;
}

/* The main stack grows with no event. */
static bool may_be_on_stack(const struct extents *extents, const struct tracerd_record *access)
{
	uint64_t depth = extents->stack_top - access->address;

	return access->address < extents->stack_top && depth < LARGEST_STACK &&
	       access->size <= depth;
}

bool extents_allow(const struct extents *extents, const struct tracerd_record *access,
		   uint64_t done)
{
	/* The stamp before an access cannot time it: a watermark may have moved that one up. */
	uint64_t time = done == TIME_NOT_KNOWN ? LONG_ENOUGH : done;
	uint64_t room = extents->mapped + EXTENT_UNQUESTIONED;

	if (access->size <= room)
		return access->size / FASTEST_ACCESS <= (time > LEAST_TIME ? time : LEAST_TIME);
	return may_be_on_stack(extents, access) && (access->size - room) / FASTEST_GROWTH <= time;
}
