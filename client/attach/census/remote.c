#include "client/attach/census/remote.h"

#define LEAST_AHEAD 2
#define MOST_AHEAD 256

void remote_init(struct remote *remote)
{
	remote->pages = g_hash_table_new(NULL, NULL);
	remote->wanted = g_array_new(false, false, sizeof(uint64_t));
	remote->batches = g_ptr_array_new_with_free_func(g_free);
	remote->last_bytes = NULL;
}

void remote_clear(struct remote *remote)
{
	g_hash_table_unref(remote->pages);
	g_array_unref(remote->wanted);
	g_ptr_array_unref(remote->batches);
}

static gboolean is_missing(G_GNUC_UNUSED void *page, void *bytes, G_GNUC_UNUSED void *unused)
{
	return !bytes;
}

void remote_allow(struct remote *remote, size_t pages, size_t trips)
{
	g_hash_table_foreach_remove(remote->pages, is_missing, NULL);
	g_array_set_size(remote->wanted, 0);
	remote->pages_left = pages;
	remote->trips_left = trips;
}

void remote_want(struct remote *remote, uint64_t address, uint64_t size)
{
	for (uint64_t page = address & -REMOTE_PAGE;
	     page < address + size && remote->pages_left && remote->trips_left;
	     page += REMOTE_PAGE) {
		if (g_hash_table_contains(remote->pages, KEY(page)))
			continue;
		g_hash_table_insert(remote->pages, KEY(page), NULL);
		g_array_append_val(remote->wanted, page);
		remote->pages_left--;
	}
}

static void fetch_batch(struct remote *remote, const uint64_t *pages, size_t count)
{
	struct memory_range ranges[CENSUS_MAX_BYTES / REMOTE_PAGE];
	size_t used = 0, size = count * REMOTE_PAGE;

	for (size_t i = 0; i < count; i++) {
		if (used && ranges[used - 1].start + ranges[used - 1].size == pages[i])
			ranges[used - 1].size += REMOTE_PAGE;
		else
			ranges[used++] = (struct memory_range){pages[i], REMOTE_PAGE};
	}

	const uint8_t *bytes = remote->read(remote->context, ranges, used, size);

	remote->trips_left = bytes ? remote->trips_left - 1 : 0;
	if (bytes && !remote->is_streaming)
		g_ptr_array_add(remote->batches, (void *)(bytes = g_memdup2(bytes, size)));
	for (size_t i = 0; bytes && i < count; i++)
		g_hash_table_insert(remote->pages, KEY(pages[i]),
				    (void *)(bytes + i * REMOTE_PAGE));
}

static void fetch(struct remote *remote)
{
	const size_t most = CENSUS_MAX_BYTES / REMOTE_PAGE;
	GArray *wanted = remote->wanted;

	SORT_NUMBERS(wanted);
	for (size_t done = 0; done < wanted->len && remote->trips_left; done += most) {
		if (remote->is_streaming)
			g_hash_table_remove_all(remote->pages);
		fetch_batch(remote, &g_array_index(wanted, uint64_t, done),
			    MIN(wanted->len - done, most));
	}
	g_array_set_size(wanted, 0);
}

/* It reads further ahead for as long as the reads go on upwards. */
static void want_ahead(struct remote *remote, uint64_t page)
{
	bool goes_on = page - remote->ahead_end < remote->ahead * REMOTE_PAGE;

	remote->ahead = goes_on ? MIN(2 * remote->ahead, MOST_AHEAD) : LEAST_AHEAD;
	remote->ahead_end = page + remote->ahead * REMOTE_PAGE;
	if (remote->is_streaming && !remote->wanted->len)
		g_hash_table_remove_all(remote->pages);
	remote_want(remote, page, remote->ahead * REMOTE_PAGE);
}

static const uint8_t *page_at(struct remote *remote, uint64_t page)
{
	if (remote->last_bytes && page == remote->last_page)
		return remote->last_bytes;
	if (!g_hash_table_contains(remote->pages, KEY(page)))
		want_ahead(remote, page);
	if (!g_hash_table_lookup(remote->pages, KEY(page)))
		fetch(remote);
	remote->last_page = page;
	return remote->last_bytes = g_hash_table_lookup(remote->pages, KEY(page));
}

bool remote_read(void *remote, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		uint64_t within = (address + done) % REMOTE_PAGE;
		const uint8_t *page = page_at(remote, address + done - within);

		if (!page)
			return false;
		piece = MIN(size - done, REMOTE_PAGE - within);
		memcpy((uint8_t *)bytes + done, page + within, piece);
	}
	return true;
}

bool remote_word(struct remote *remote, uint64_t address, uint64_t *word)
{
	return remote_read(remote, address, word, sizeof(*word));
}
