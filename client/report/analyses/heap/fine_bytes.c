#include "client/report/analyses/heap/fine_bytes.h"

#include "client/common/ranges.h"

void fine_bytes_add(struct fine_bytes *fine, uint32_t space, uint64_t address, uint64_t start,
		    uint64_t end, bool is_gap)
{
	size_t slot = address / FINE_PAGE % FINE_PAGES;
	uint64_t page = address & -FINE_PAGE, *tag = &fine->tags[slot];

	start = MAX(start, page);
	end = MIN(end, end_of(page, FINE_PAGE));
	if (start >= end)
		return;
	if (end - start == FINE_PAGE) {
		*tag = fine_tag(space, address) | FINE_WHOLLY;
	} else {
		if ((*tag ^ fine_tag(space, address)) & ~(uint64_t)FINE_HAS_GAP) {
			*tag = fine_tag(space, address);
			memset(fine->bits[slot], 0, sizeof(fine->bits[slot]));
		}
		bits_fill(fine->bits[slot], start - page, end - page, true);
	}
	*tag |= is_gap ? FINE_HAS_GAP : 0;
}

/* A block's slack reaches into the pages beside it. */
void fine_bytes_forget(struct fine_bytes *fine, uint32_t space, uint64_t start, uint64_t size)
{
	uint64_t end = end_of(start, size), first = start / FINE_PAGE - 1,
		 last = end / FINE_PAGE + 1;

	if (last - first >= FINE_PAGES) {
		memset(fine->tags, 0, sizeof(fine->tags));
		return;
	}
	for (uint64_t page = first * FINE_PAGE; page != (last + 1) * FINE_PAGE; page += FINE_PAGE) {
		size_t slot = page / FINE_PAGE % FINE_PAGES;
		uint64_t flags = fine->tags[slot] ^ fine_tag(space, page);
		uint64_t from = MAX(start, page), to = MIN(end, page + FINE_PAGE);

		if (flags > FINE_FLAGS || (from >= to && !(flags & FINE_HAS_GAP)))
			continue;
		if (flags)
			fine->tags[slot] = 0;
		else
			bits_fill(fine->bits[slot], from - page, to - page, false);
	}
}
