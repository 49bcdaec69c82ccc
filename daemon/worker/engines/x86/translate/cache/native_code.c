#include "daemon/worker/engines/x86/translate/cache/native_code.h"

#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>

#define MAX_CREDIT_US INT64_C(40000)
#define US_PER_CREDIT 100

struct page {
	uint64_t address; /* first, as the key */
	uint8_t bytes[PAGE_BYTES];
};

static const struct page *page_at(struct native_code *code, const struct space *space,
				  uint64_t address)
{
	const struct page *known = g_hash_table_lookup(code->pages, &address);

	if (known)
		return known;

	g_autofree struct page *page = g_new(struct page, 1);

	page->address = address;
	if (space_read(space, address, page->bytes, PAGE_BYTES) != PAGE_BYTES)
		return NULL;
	g_hash_table_add(code->pages, page);
	return g_steal_pointer(&page);
}

size_t native_code_read(struct native_code *code, const struct space *space, uint64_t address,
			uint8_t *out, size_t size)
{
	size_t done = 0;

	while (done < size) {
		size_t offset = (address + done) % PAGE_BYTES;
		size_t part = MIN(size - done, PAGE_BYTES - offset);
		const struct page *page = page_at(code, space, address + done - offset);

		if (!page)
			break;
		memcpy(out + done, page->bytes + offset, part);
		done += part;
	}
	return done;
}

static bool has_credit(struct native_code *code, int64_t now, enum urgency urgency)
{
	int64_t earned = (now - code->credited_at_us) / US_PER_CREDIT;

	code->credit_us = MIN(code->credit_us + earned, MAX_CREDIT_US);
	code->credited_at_us += earned * US_PER_CREDIT;
	return code->credit_us >= MAX_CREDIT_US * (URGENCY_HIGH - urgency) / URGENCY_HIGH;
}

void native_code_compare(struct native_code *code, struct space *space, enum urgency urgency)
{
	int64_t start = g_get_monotonic_time();

	if (urgency != URGENCY_CERTAIN && !has_credit(code, start, urgency))
		return;

	/* Forgetting a region takes its pages out of the table. */
	g_autoptr(GList) pages = g_hash_table_get_keys(code->pages);
	g_autoptr(GPtrArray) changed = g_ptr_array_new();
	uint8_t bytes[PAGE_BYTES];

	for (const GList *link = pages; link; link = link->next) {
		const struct page *page = link->data;

		if (!SPACE_GET(space, page->address, &bytes) ||
		    memcmp(bytes, page->bytes, PAGE_BYTES) != 0)
			g_ptr_array_add(changed, maps_find(&space->maps, page->address));
	}
	for (unsigned i = 0; i < changed->len; i++) {
		struct region *region = changed->pdata[i];

		if (region && !(region->engine_flags & REGION_PATCHED)) {
			region->engine_flags |= REGION_PATCHED;
			maps_forget_code(space, region->mapping.start, region->mapping.end);
		}
	}
	if (urgency != URGENCY_CERTAIN)
		code->credit_us -= g_get_monotonic_time() - start;
}
