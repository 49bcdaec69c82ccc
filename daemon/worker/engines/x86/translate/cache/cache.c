#include "daemon/worker/engines/x86/translate/cache/cache.h"

#include "daemon/worker/engines/x86/translate/cache/robust_word.h"

/* More than the largest block or restartable sequence can need, in either part. */
#define HOT_RESERVE (24 * 1024)
#define COLD_RESERVE (12 * 1024)

struct site {
	uint32_t offset, next : 31, may_skip_test : 1;
};

struct extent {
	uint64_t low, high;
	struct entry *entry;
	uint32_t generation; /* it counts for nothing once the entry's is another */
};

static void free_limbs(struct entry *entry)
{
	for (struct limb *limb = entry->limbs, *next; limb; limb = next) {
		next = limb->next;
		g_free(limb->exits);
		g_free(limb);
	}
	entry->limbs = NULL;
	entry->limb_count = 0;
}

static void entry_free(void *pointer)
{
	struct entry *entry = pointer;

	g_free(entry->copy);
	free_limbs(entry);
	g_free(entry);
}

static struct assembler assembler_for(const struct shared_memory *memory)
{
	return (struct assembler){
		.memory = memory->code,
		.address = memory->address,
		.points = g_array_new(false, false, sizeof(struct point)),
	};
}

void cache_init(struct cache *cache, const struct shared_memory *memory, bool follows_kernel)
{
	*cache = (struct cache){
		.memory = *memory,
		.follows_kernel = follows_kernel,
		.hot = assembler_for(memory),
		.cold = assembler_for(memory),
		.limbs = g_hash_table_new(NULL, NULL),
		.sites = g_array_new(false, true, sizeof(struct site)),
		.translated = g_array_new(false, false, sizeof(struct extent)),
		.sections = g_array_new(false, false, sizeof(struct rseq_section)),
		.inspected = address_table_new(g_free),
		.plain_pages = address_table_new(g_free),
		.native_code.pages = address_table_new(g_free),
	};
	for (int flavour = 0; flavour < FLAVOURS; flavour++)
		cache->entries[flavour] = address_table_new(entry_free);
	cache_flush(cache);
}

void cache_clear(struct cache *cache)
{
	for (int flavour = 0; flavour < FLAVOURS; flavour++) {
		g_hash_table_unref(cache->entries[flavour]);
		g_free(cache->landings[flavour]);
	}
	g_array_unref(cache->hot.points);
	g_array_unref(cache->cold.points);
	g_hash_table_unref(cache->limbs);
	g_array_unref(cache->sites);
	g_array_unref(cache->translated);
	g_array_unref(cache->sections);
	g_hash_table_unref(cache->inspected);
	g_hash_table_unref(cache->plain_pages);
	g_hash_table_unref(cache->native_code.pages);
}

void cache_flush(struct cache *cache)
{
	size_t size = cache->memory.code_size - TABLES_BYTES;

	for (int flavour = 0; flavour < FLAVOURS; flavour++) {
		g_hash_table_remove_all(cache->entries[flavour]);
		g_clear_pointer(&cache->landings[flavour], g_free);
	}
	g_array_set_size(cache->sites, 1); /* index 0 ends a list */
	g_array_set_size(cache->translated, 0);
	g_hash_table_remove_all(cache->limbs);
	g_array_set_size(cache->hot.points, 0);
	g_array_set_size(cache->cold.points, 0);
	cache->hot.at = TABLES_BYTES;
	cache->hot.end = cache->cold.at = TABLES_BYTES + size / 4 * 3;
	cache->cold.end = cache->memory.code_size - ROBUST_WORD_BYTES;
	routines_write(&cache->cold, &cache->routines, cache->follows_kernel);
}

bool cache_is_full(const struct cache *cache)
{
	return cache->hot.end - cache->hot.at < HOT_RESERVE ||
	       cache->cold.end - cache->cold.at < COLD_RESERVE;
}

const struct point *cache_find_point(const struct cache *cache, uint64_t address)
{
	uint64_t offset = address - cache->memory.address;

	if (offset >= cache->memory.code_size)
		return NULL;
	return assembler_find_point(offset < cache->hot.end ? &cache->hot : &cache->cold, offset);
}

uint64_t cache_table_address(const struct cache *cache, enum flavour flavour)
{
	return cache->memory.address + flavour * TABLE_BYTES;
}

static void set_table_entry(struct cache *cache, enum flavour flavour, uint16_t index,
			    uint32_t offset)
{
	uint64_t *table = (uint64_t *)(cache->memory.code + flavour * TABLE_BYTES);

	__atomic_store_n(&table[index], cache->memory.address + offset, __ATOMIC_RELEASE);
}

struct entry *cache_entry(struct cache *cache, enum flavour flavour, uint64_t pc)
{
	struct entry *entry = g_hash_table_lookup(cache->entries[flavour], &pc);

	if (entry)
		return entry;
	if (!cache->landings[flavour]) {
		cache->landings[flavour] = g_new0(struct entry *, TABLE_ENTRIES);
		for (unsigned i = 0; i < TABLE_ENTRIES; i++)
			set_table_entry(cache, flavour, i, cache->routines.lookup_missed);
	}
	entry = g_new(struct entry, 1);
	*entry = (struct entry){.pc = pc, .flavour = flavour};
	g_hash_table_add(cache->entries[flavour], entry);
	return entry;
}

/* The stub is written with the first link, so that unlinking never needs room. */
static uint32_t destination(const struct site *site, const struct entry *entry)
{
	if (entry->kind != ENTRY_LINKED)
		return entry->stub;
	return site->may_skip_test ? entry->untested : entry->code;
}

void cache_link(struct cache *cache, uint32_t site, struct entry *entry, bool may_skip_test)
{
	struct site link = {site, entry->sites, may_skip_test};

	if (!entry->stub) {
		entry->stub = cache->cold.at;
		cache->cold.state = point_between_blocks(entry->pc);
		emit_jump_with_pc(&cache->cold, entry->pc, cache->routines.missed);
	}
	entry->sites = cache->sites->len;
	g_array_append_val(cache->sites, link);
	asm_patch(&cache->hot, site, destination(&link, entry));
}

static void relink(struct cache *cache, const struct entry *entry)
{
	for (uint32_t index = entry->sites; index;) {
		const struct site *site = &g_array_index(cache->sites, struct site, index);

		asm_patch(&cache->hot, site->offset, destination(site, entry));
		index = site->next;
	}
}

void cache_add_extent(struct cache *cache, struct entry *entry, uint64_t low, uint64_t high)
{
	struct extent extent = {low, high, entry, entry->generation};

	g_array_append_val(cache->translated, extent);
}

void cache_publish(struct cache *cache, struct entry *entry)
{
	cache_add_extent(cache, entry, entry->low, entry->high);
	relink(cache, entry);
}

void cache_add_limb(struct cache *cache, struct limb *limb)
{
	struct entry *entry = limb->entry;

	limb->next = entry->limbs;
	entry->limbs = limb;
	entry->limb_count++;
	/* One with no instructions of its own logs its parent's paths. */
	if (limb->count > limb->fork)
		g_hash_table_insert(cache->limbs, GSIZE_TO_POINTER(limb->first_path), limb);
}

/* Makes `entry`, or the miss routine, follow `previous` in a chain, or head it. */
static void chain(struct cache *cache, const struct entry *member, struct entry *previous,
		  struct entry *entry)
{
	uint32_t landing = entry ? entry->landing : cache->routines.lookup_missed;
	uint16_t index = member->pc;

	if (previous) {
		previous->next_landing = entry;
		asm_patch(&cache->hot, previous->landing_miss_site, landing);
	} else {
		cache->landings[member->flavour][index] = entry;
		set_table_entry(cache, member->flavour, index, landing);
	}
}

void cache_publish_landing(struct cache *cache, struct entry *entry)
{
	chain(cache, entry, entry, cache->landings[entry->flavour][(uint16_t)entry->pc]);
	chain(cache, entry, NULL, entry);
}

void cache_forget_entry(struct cache *cache, struct entry *entry)
{
	if (entry->landing) {
		struct entry *previous = NULL;

		for (struct entry *at = cache->landings[entry->flavour][(uint16_t)entry->pc];
		     at != entry; at = at->next_landing)
			previous = at;
		chain(cache, entry, previous, entry->next_landing);
	}
	entry->kind = ENTRY_MISSING;
	entry->landing = 0;
	entry->is_hot = false;
	entry->heat = 0;
	entry->generation++;
	for (const struct limb *limb = entry->limbs; limb; limb = limb->next)
		g_hash_table_remove(cache->limbs, GSIZE_TO_POINTER(limb->first_path));
	free_limbs(entry);
	g_clear_pointer(&entry->copy, g_free);
	relink(cache, entry);
}

bool cache_forget(struct cache *cache, uint64_t start, uint64_t end)
{
	bool any = false;

	for (unsigned i = cache->translated->len; i-- > 0;) {
		const struct extent *extent = &g_array_index(cache->translated, struct extent, i);

		if (extent->low >= end || extent->high <= start)
			continue;
		/* A thread may be in code that was replaced, too. */
		any = true;
		if (extent->generation == extent->entry->generation)
			cache_forget_entry(cache, extent->entry);
		g_array_remove_index_fast(cache->translated, i);
	}
	return any;
}
