#include "client/attach/census/walk.h"

/* The target is held meanwhile. All of these together take some 20 ms. */
#define MOST_WORDS 200000
#define MOST_LEADS 14000
#define MOST_SCANNED_BYTES (UINT64_C(64) << 10)
/* In a level with more pointers, the headers of small blocks are not read again. */
#define MOST_CHECKED 256
#define ALWAYS_CHECKED_BYTES 65536
/* A vtable's symbol starts with the offset to the object's top, and its type. */
#define VTABLE_HEADER_BYTES 16

void walk_init(struct walk *walk)
{
	for (size_t i = 0; i < WALK_LEVELS; i++)
		walk->leads[i] = g_array_new(false, false, sizeof(struct claim));
	walk->claims = g_array_new(false, false, sizeof(struct claim));
	walk->by_address = g_hash_table_new(NULL, NULL);
	walk->words_left = MOST_WORDS;
	walk->leads_left = MOST_LEADS;
}

void walk_clear(struct walk *walk)
{
	for (size_t i = 0; i < WALK_LEVELS; i++)
		g_array_unref(walk->leads[i]);
	g_array_unref(walk->claims);
	g_hash_table_unref(walk->by_address);
}

static bool may_be_heap(const struct walk *walk, uint64_t address)
{
	return address && span_holding(walk->regions, address);
}

static void add_lead(struct walk *walk, struct origin origin, struct claim lead)
{
	if (origin.level >= WALK_LEVELS || !walk->leads_left)
		return;
	walk->leads_left--;
	lead.is_passing = origin.is_passing;
	g_array_append_val(walk->leads[origin.level], lead);
}

void walk_add_pointer(struct walk *walk, struct origin origin, uint64_t pointer,
		      const struct pointee *to)
{
	if (to && may_be_heap(walk, pointer))
		add_lead(walk, origin, (struct claim){pointer, .pointee = to});
}

/* False if the container makes no sense, as when it is not yet constructed. */
static bool read_length(struct walk *walk, struct type *pointer, uint64_t at, struct claim *lead)
{
	uint64_t word, size = lead->pointee->type->size;

	lead->has_length = remote_word(walk->remote, at + pointer->length_at, &word);
	if (pointer->length_is_end)
		lead->length = word - lead->address;
	else if (!g_uint64_checked_mul(&lead->length, word, size))
		return false;

	const struct heap_region *region = span_holding(walk->regions, lead->address);

	return lead->has_length && lead->length <= region->end - lead->address && size &&
	       lead->length % size == 0;
}

/* The bytes [from, to) of the elements that begin at this address. */
static void scan(struct walk *walk, struct origin origin, const struct pointee *pointee,
		 bool is_many, uint64_t address, uint64_t from, uint64_t to)
{
	const GArray *links = type_links(pointee->type);
	uint64_t size = pointee->type->size, word;

	to = MIN(to, from + MOST_SCANNED_BYTES);
	for (uint64_t element = 0; links->len && size && element < to; element += size) {
		FOR_EACH (const struct link, link, links) {
			uint64_t offset = element + link->offset;

			if (!walk->words_left || !walk->leads_left)
				return;
			walk->words_left--;
			if (offset < from || offset + sizeof(word) > to ||
			    !remote_word(walk->remote, address + offset, &word) ||
			    !may_be_heap(walk, word))
				continue;

			struct claim lead = {word, .pointee = pointee_follow(pointee, is_many,
									     link->suffix,
									     link->pointer)};
			bool has_length = link->pointer->length_at &&
					  offset + link->pointer->length_at - from < to - from;

			if (!has_length ||
			    read_length(walk, link->pointer, address + offset, &lead))
				add_lead(walk, origin, lead);
		}
	}
}

void walk_add_variable(struct walk *walk, struct origin origin, const struct pointee *variable,
		       uint64_t address, uint64_t from, uint64_t to)
{
	scan(walk, origin, variable, variable->is_list, address, from, to);
}

bool walk_is_lasting(const struct walk *walk, struct span block)
{
	const struct span *known =
		walk->lasting ? span_holding(walk->lasting, block.start) : &block;

	return known && known->start == block.start && known->end == block.end;
}

static bool is_trusted(const struct walk *walk, const struct span *known, uint64_t address,
		       bool trusts_table)
{
	return known &&
	       (walk->are_chunks_current || (trusts_table && known->start == address &&
					     known->end - known->start < ALWAYS_CHECKED_BYTES));
}

bool walk_find_block(struct walk *walk, uint64_t address, bool trusts_table, struct span *block)
{
	const struct heap_region *region = span_holding(walk->regions, address);
	const struct span *known = span_holding(walk->chunks->blocks, address);
	uint64_t end;

	if (!region)
		return false;
	if (is_trusted(walk, known, address, trusts_table) ||
	    (known && chunks_check(walk->chunks, walk->remote, region, known->start, &end) &&
	     end == known->end))
		*block = *known;
	else if ((!walk->are_chunks_current ||
		  !chunks_has_arena_at(walk->chunks, region, address)) &&
		 chunks_check(walk->chunks, walk->remote, region, address, &end))
		*block = (struct span){address, end};
	else
		return false;
	return true;
}

static void want_headers(struct walk *walk, const GArray *leads, bool trusts_table)
{
	for (int round = 0; round < 2; round++) {
		FOR_EACH (const struct claim, lead, leads) {
			const struct span *known =
				span_holding(walk->chunks->blocks, lead->address);
			const struct heap_region *region =
				span_holding(walk->regions, lead->address);

			/* Outside the arenas, only a chunk with its own mapping has a header. */
			if (!is_trusted(walk, known, lead->address, trusts_table) &&
			    (!round || chunks_has_arena_at(walk->chunks, region, lead->address)))
				chunks_want(walk->remote, known ? known->start : lead->address,
					    round);
		}
	}
}

/* Whether it is the first for its address, or has a type that the first lacks. */
static bool is_news(struct walk *walk, struct claim *lead)
{
	size_t position =
		GPOINTER_TO_SIZE(g_hash_table_lookup(walk->by_address, KEY(lead->address)));
	struct claim *old =
		position ? &g_array_index(walk->claims, struct claim, position - 1) : NULL;

	if (!old)
		return true;
	if (type_is_vague(lead->pointee->type)) {
		old->is_also_untyped |= !lead->is_passing;
		return false;
	}
	/* A pointer with no type that lasts still names it better than a passing one's variable. */
	if (!type_is_vague(old->pointee->type) ||
	    (lead->is_passing && !old->is_passing && old->pointee->path))
		return false;
	lead->is_also_untyped = !old->is_passing;
	old->pointee = NULL;
	return true;
}

static bool place(struct walk *walk, struct claim *lead, bool trusts_table)
{
	const struct heap_region *region = span_holding(walk->regions, lead->address);
	const struct type *type = lead->pointee->type;

	if (!walk_find_block(walk, lead->address, trusts_table, &lead->block)) {
		lead->is_many = pointee_is_many(lead->pointee, 0, 0);
		return !chunks_has_arena_at(walk->chunks, region, lead->address) &&
		       !region->is_stack && !lead->is_passing && lead->pointee->path &&
		       walk->remote->trips_left && walk->remote->pages_left;
	}

	uint64_t room = lead->block.end - lead->address;
	bool is_mapped = !chunks_has_arena_at(walk->chunks, region, lead->address);

	lead->is_many =
		pointee_is_many(lead->pointee, lead->address == lead->block.start ? room : 0,
				is_mapped ? 2 * REMOTE_PAGE : GLIBC_SLACK);
	/* A pointer that dangles, or that is of another type than it says, seldom fits. */
	return type->size <= room && lead->length <= room && walk_is_lasting(walk, lead->block);
}

static uint64_t bytes_to_scan(const struct claim *claim)
{
	if (!claim->pointee->type->has_pointers && !claim->pointee->type->is_polymorphic)
		return 0;
	if (claim->has_length)
		return claim->length;
	return claim->is_many && claim->address == claim->block.start
		       ? claim->block.end - claim->address
		       : claim->pointee->type->size;
}

static void find_derived_class(struct walk *walk, struct claim *claim)
{
	struct symbol table;
	uint64_t pointer;

	if (!remote_word(walk->remote, claim->address, &pointer))
		return;

	struct module *module = module_set_find(walk->modules, pointer);

	if (module_is_of_system(module) && !module_is_program(module))
		return;
	if (!module_variable_at(module, pointer, &table) || !module_is_prepared(module) ||
	    pointer != table.address + VTABLE_HEADER_BYTES ||
	    !g_str_has_prefix(table.name, "vtable for "))
		return;

	const char *name = table.name + strlen("vtable for ");
	const char *scope = g_strrstr_len(name, strcspn(name, "<"), "::");
	struct type *type = record_named(module->image, scope ? scope + strlen("::") : name);

	if (type && (!claim->block.start || type->size <= claim->block.end - claim->address))
		claim->pointee = pointee_as(claim->pointee, type);
}

static void run_level(struct walk *walk, unsigned level)
{
	const GArray *leads = walk->leads[level];
	bool trusts_table = leads->len > MOST_CHECKED;
	size_t first = walk->claims->len;

	want_headers(walk, leads, trusts_table);
	FOR_EACH (struct claim, lead, leads) {
		if (!place(walk, lead, trusts_table) || !is_news(walk, lead))
			continue;
		g_array_append_val(walk->claims, *lead);
		g_hash_table_insert(walk->by_address, KEY(lead->address), KEY(walk->claims->len));
	}

	struct claim *claims = &g_array_index(walk->claims, struct claim, first);
	size_t count = walk->claims->len - first;

	FOR_EACH_ITEM (const struct claim, claim, claims, count)
		if (claim->pointee)
			remote_want(walk->remote, claim->address,
				    MIN(bytes_to_scan(claim), MOST_SCANNED_BYTES));
	FOR_EACH_ITEM (struct claim, claim, claims, count) {
		if (claim->pointee && claim->pointee->type->is_polymorphic && !claim->is_many)
			find_derived_class(walk, claim);
		if (claim->pointee)
			scan(walk, (struct origin){level + 1, claim->is_passing}, claim->pointee,
			     claim->is_many, claim->address, 0, bytes_to_scan(claim));
	}
}

void walk_run(struct walk *walk)
{
	size_t kept = 0;

	for (unsigned level = 0; level < WALK_LEVELS; level++)
		if (walk->leads[level]->len)
			run_level(walk, level);
	FOR_EACH (const struct claim, claim, walk->claims)
		if (claim->pointee)
			g_array_index(walk->claims, struct claim, kept++) = *claim;
	g_array_set_size(walk->claims, kept);
	SORT_BY(walk->claims, struct claim, address);
	/* A block that only a pointer to its start has shown. */
	FOR_EACH (struct claim, claim, walk->claims)
		if (claim + 1 < claim_end && !claim[1].block.start &&
		    claim[1].address < claim->block.end)
			claim[1].block = claim->block;
}
