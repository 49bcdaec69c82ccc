#include "client/report/analyses/heap/unwritten/shadow.h"

#define WORD_BYTES 8
#define PAGE_WORDS (SHADOW_PAGE / WORD_BYTES)
/* A damaged trace may have any size. */
#define LARGEST_RANGE (UINT64_C(1) << 40)

static struct shadow_page written_page;
static struct shadow_page unwritten_page = {.bits = {[0 ... SHADOW_PAGE / 8 - 1] = UINT8_MAX}};

static bool is_shared(const struct shadow_page *page)
{
	return page == &written_page || page == &unwritten_page;
}

static void make_uniform(struct shadow_region *region, size_t number, uint32_t origin)
{
	struct shadow_page *page = region->pages[number];

	if (page && !is_shared(page)) {
		g_free(page->origins);
		g_free(page);
	}
	region->pages[number] = origin ? &unwritten_page : &written_page;
	region->origins[number] = origin;
}

static void region_free(void *region)
{
	for (size_t i = 0; i < REGION_PAGES; i++)
		make_uniform(region, i, 0);
	g_free(region);
}

void shadow_clear(struct shadow *shadow)
{
	g_clear_pointer(&shadow->regions, g_hash_table_unref);
	memset(shadow->recent, 0, sizeof(shadow->recent));
}

struct shadow_region *shadow_find_region(struct shadow *shadow, uint64_t address)
{
	uint64_t number = address / REGION_BYTES;

	shadow->regions = shadow->regions ?: g_hash_table_new_full(NULL, NULL, NULL, region_free);

	struct shadow_region *region = g_hash_table_lookup(shadow->regions, KEY(number));

	if (!region) {
		region = g_new0(struct shadow_region, 1);
		region->number = number;
		for (size_t i = 0; i < REGION_PAGES; i++)
			region->pages[i] = &written_page;
		g_hash_table_insert(shadow->regions, KEY(number), region);
	}
	return shadow->recent[number % RECENT_REGIONS] = region;
}

static uint32_t origin_at(const struct shadow_region *region, uint64_t address)
{
	const uint32_t *origins = region->pages[page_in_region(address)]->origins;

	return origins ? origins[address % SHADOW_PAGE / WORD_BYTES]
		       : region->origins[page_in_region(address)];
}

static size_t piece_at(uint64_t address, uint64_t left, size_t most)
{
	return MIN(MIN(left, most), SHADOW_PAGE - address % SHADOW_PAGE);
}

uint64_t shadow_load(struct shadow *shadow, uint64_t address, size_t size, uint32_t *origin)
{
	uint64_t bytes = 0;

	for (size_t done = 0, piece; done < size; done += piece) {
		uint64_t at = address + done;
		const struct shadow_region *region = shadow_region(shadow, at);

		piece = piece_at(at, size - done, BITS_AT_ONCE);

		uint64_t bits =
			bits_get(region->pages[page_in_region(at)]->bits, at % SHADOW_PAGE, piece);

		if (bits && !bytes)
			*origin = origin_at(region, at + __builtin_ctzll(bits));
		bytes |= bits << done;
	}
	return bytes;
}

static struct shadow_page *own_page(struct shadow_region *region, size_t number)
{
	if (is_shared(region->pages[number]))
		region->pages[number] =
			g_memdup2(region->pages[number], sizeof(struct shadow_page));
	return region->pages[number];
}

/* The range lies in one page, which is not shared. */
static void set_origin(struct shadow_region *region, uint64_t address, size_t size, uint32_t origin)
{
	uint32_t *common = &region->origins[page_in_region(address)];
	struct shadow_page *page = region->pages[page_in_region(address)];

	if (!page->origins) {
		*common = *common ?: origin;
		if (*common == origin)
			return;
		page->origins = g_new(uint32_t, PAGE_WORDS);
		for (size_t i = 0; i < PAGE_WORDS; i++)
			page->origins[i] = *common;
	}

	uint32_t *origins = page->origins;

	for (size_t i = address % SHADOW_PAGE / WORD_BYTES,
		    last = (address % SHADOW_PAGE + size - 1) / WORD_BYTES;
	     i <= last; i++)
		origins[i] = origin;
}

void shadow_store(struct shadow *shadow, uint64_t address, size_t size, uint64_t bytes,
		  uint32_t origin)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		uint64_t at = address + done;
		struct shadow_region *region = shadow_region(shadow, at);

		piece = piece_at(at, size - done, BITS_AT_ONCE);

		uint64_t bits = bytes >> done & low_bits(piece);

		if (!bits && region->pages[page_in_region(at)] == &written_page)
			continue;
		bits_put(own_page(region, page_in_region(at))->bits, at % SHADOW_PAGE, piece, bits);
		if (bits)
			set_origin(region, at + __builtin_ctzll(bits),
				   64 - __builtin_clzll(bits) - __builtin_ctzll(bits), origin);
	}
}

void shadow_fill(struct shadow *shadow, uint64_t address, uint64_t size, uint32_t origin)
{
	for (uint64_t left = size < LARGEST_RANGE ? size : 0, piece; left;
	     left -= piece, address += piece) {
		if (!origin && left >= REGION_BYTES && address % REGION_BYTES == 0 &&
		    !(shadow->regions &&
		      g_hash_table_contains(shadow->regions, KEY(address / REGION_BYTES)))) {
			piece = REGION_BYTES;
			continue;
		}

		struct shadow_region *region = shadow_region(shadow, address);
		size_t number = page_in_region(address), within = address % SHADOW_PAGE;

		piece = piece_at(address, left, SHADOW_PAGE);
		if (piece == SHADOW_PAGE) {
			make_uniform(region, number, origin);
		} else if (origin || region->pages[number] != &written_page) {
			bits_fill(own_page(region, number)->bits, within, within + piece, origin);
			if (origin)
				set_origin(region, address, piece, origin);
		}
	}
}

static void add_span(GArray *spans, size_t first, struct unwritten_span span)
{
	struct unwritten_span *last =
		spans->len > first ? &g_array_index(spans, struct unwritten_span, spans->len - 1)
				   : NULL;

	if (last && last->offset + last->size == span.offset && last->origin == span.origin)
		last->size += span.size;
	else
		g_array_append_val(spans, span);
}

void shadow_list(struct shadow *shadow, uint64_t address, uint64_t size, GArray *spans, size_t most)
{
	size_t first = spans->len;

	for (uint64_t done = 0, piece;
	     done < size && size < LARGEST_RANGE && spans->len - first < most; done += piece) {
		uint64_t at = address + done;
		const struct shadow_region *region = shadow_region(shadow, at);
		const struct shadow_page *page = region->pages[page_in_region(at)];

		piece = piece_at(at, size - done, is_shared(page) ? SHADOW_PAGE : BITS_AT_ONCE);
		if (page == &unwritten_page)
			add_span(spans, first,
				 (struct unwritten_span){done, piece, origin_at(region, at)});
		for (uint64_t bits =
			     is_shared(page) ? 0 : bits_get(page->bits, at % SHADOW_PAGE, piece);
		     bits;) {
			unsigned from = __builtin_ctzll(bits),
				 count = __builtin_ctzll(~(bits >> from));

			add_span(spans, first,
				 (struct unwritten_span){done + from, count,
							 origin_at(region, at + from)});
			bits &= ~(low_bits(count) << from);
		}
	}
}
