#include "client/attach/census/pieces.h"

#include "client/common/json.h"
#include "client/symbols/image.h"

/* A smaller block is not worth a row of its own if it has no name. */
#define NOTABLE_BYTES 16384
#define MOST_UNNAMED 120
#define MOST_NAMES 4096
/* Allocators give a large block at least this alignment, and memory of its own. */
#define LARGE_ALIGNMENT 64
#define LARGE_BYTES 65536
/* A pointer this near a block's start has only been aligned, or has skipped a header. */
#define NEAR_START 128

enum bounds {
	BOUNDS_OF_ALLOCATOR,
	BOUNDS_OF_TYPE, /* or of a container */
	BOUNDS_INFERRED,
};

struct builder {
	struct pieces out;
	GHashTable *positions; /* a pointee, plus flags -> its name's position, plus 1 */
	uint64_t block_start, reach;
};

/* Returns false if there are too many. A NULL pointee gives a name that no other block has. */
static bool find_name(struct builder *builder, const struct pointee *pointee, bool is_many,
		      enum bounds bounds, uint32_t *position)
{
	void *key = (char *)pointee + is_many + 2 * (size_t)bounds;
	size_t known = pointee ? GPOINTER_TO_SIZE(g_hash_table_lookup(builder->positions, key)) : 0;

	*position = known ? known - 1 : json_array_size(builder->out.names);
	if (known || *position == MOST_NAMES)
		return known;

	json_t *name = pointee ? pointee_describe(pointee, is_many) : json_object();

	if (bounds != BOUNDS_OF_ALLOCATOR)
		json_object_set_new(name, "bounds",
				    json_string(bounds == BOUNDS_OF_TYPE ? "type" : "inferred"));
	json_array_append_new(builder->out.names, name);
	if (pointee)
		g_hash_table_insert(builder->positions, key, KEY(*position + 1));
	return true;
}

static void add_piece(struct builder *builder, struct span span, const struct claim *claim,
		      enum bounds bounds)
{
	struct census_block piece = {span.start, span.end - span.start,
				     .continues = span.start != builder->block_start};

	if (span.start < span.end && span.start >= builder->reach &&
	    find_name(builder, claim ? claim->pointee : NULL, claim && claim->is_many, bounds,
		      &piece.name)) {
		g_array_append_val(builder->out.blocks, piece);
		builder->reach = span.end;
	}
}

/* Where a claim ends that no allocator has bounded. Only the next one, or the limit, may do so. */
static uint64_t infer_end(struct claim *claim, uint64_t limit, bool is_in_block)
{
	const struct type *type = claim->pointee->type;
	bool is_large =
		claim->address % LARGE_ALIGNMENT == 0 && limit - claim->address >= LARGE_BYTES;

	if (claim->has_length)
		return MIN(limit, claim->address + claim->length);
	if (type_is_vague(type))
		return is_large && claim->address % REMOTE_PAGE == 0 ? limit : claim->address;
	if (type->kind != TYPE_RECORD || claim->pointee->is_list)
		return is_large || is_in_block ? limit : claim->address;
	claim->is_many = (is_large || is_in_block) && limit - claim->address >= LARGE_BYTES &&
			 pointee_is_many(claim->pointee, 2 * type->size, 0);
	return claim->is_many ? limit : MIN(limit, claim->address + type->size);
}

static void add_unbounded(struct builder *builder, struct claim *claim, uint64_t limit)
{
	uint64_t end = infer_end(claim, limit, claim->block.start);

	add_piece(builder, (struct span){claim->address, end}, claim,
		  claim->has_length ||
				  (!claim->is_many && claim->pointee->type->kind == TYPE_RECORD)
			  ? BOUNDS_OF_TYPE
			  : BOUNDS_INFERRED);
}

static bool can_divide(const struct claim *claim)
{
	return !claim->is_passing && claim->pointee->path && !type_is_vague(claim->pointee->type);
}

/* A program may deal out one block to many arrays. But most pointers into one are only cursors. */
static void add_block(struct builder *builder, struct claim *claims, size_t count)
{
	struct span block = claims->block;
	struct claim *owner = claims->address - block.start <= NEAR_START ? claims : NULL;
	bool is_pool = !owner || owner->is_also_untyped || type_is_vague(owner->pointee->type);
	struct claim *last = NULL;

	builder->block_start = block.start;
	for (struct claim *claim = claims + (owner != NULL); is_pool && claim <= claims + count;
	     claim++) {
		bool is_over = claim == claims + count;

		if (is_over ? !last : !can_divide(claim))
			continue;

		uint64_t limit = is_over ? block.end : claim->address;

		if (last)
			add_unbounded(builder, last, limit);
		/* What is left, or what comes first, still belongs to the block. */
		add_piece(builder, (struct span){MAX(builder->reach, block.start), limit}, owner,
			  owner ? BOUNDS_INFERRED : BOUNDS_OF_ALLOCATOR);
		last = claim;
	}
	if (last || !owner)
		return;
	add_piece(builder, (struct span){block.start, owner->address}, NULL, BOUNDS_OF_ALLOCATOR);
	add_piece(builder, (struct span){owner->address, block.end}, owner, BOUNDS_OF_ALLOCATOR);
}

static void add_claims(struct builder *builder, struct walk *walk)
{
	struct claim *end = &g_array_index(walk->claims, struct claim, walk->claims->len);

	for (struct claim *claim = (void *)walk->claims->data, *next; claim < end; claim = next) {
		for (next = claim + 1;
		     next < end && claim->block.start && next->block.start == claim->block.start;)
			next++;
		if (claim->block.start) {
			add_block(builder, claim, next - claim);
			continue;
		}

		const struct heap_region *region = span_holding(walk->regions, claim->address);
		size_t below = count_up_to(walk->chunks->blocks, claim->address);
		uint64_t limit = MIN(region->end,
				     next < end ? next->block.start ?: next->address : UINT64_MAX);

		if (below < walk->chunks->blocks->len)
			limit = MIN(limit,
				    g_array_index(walk->chunks->blocks, struct span, below).start);
		builder->block_start = claim->address;
		add_unbounded(builder, claim, limit);
	}
}

static bool is_taken(const GArray *pieces, struct span block)
{
	size_t count = count_up_to(pieces, block.end - 1);
	const struct census_block *last =
		count ? &g_array_index(pieces, struct census_block, count - 1) : NULL;

	return last && last->start + last->size > block.start;
}

static void add_unnamed(struct builder *builder, struct walk *walk)
{
	g_autoptr(GArray) named = g_array_copy(builder->out.blocks);
	g_autoptr(GArray) large = g_array_new(false, false, sizeof(struct census_block));
	struct span now;

	FOR_EACH (const struct span, block, walk->chunks->blocks)
		if (block->end - block->start >= NOTABLE_BYTES && !is_taken(named, *block))
			g_array_append_val(
				large, ((struct census_block){block->start,
							      .size = block->end - block->start}));
	RANK_BY(large, struct census_block, size);
	g_array_set_size(large, MIN(large->len, MOST_UNNAMED));
	for (int round = 0; round < 2 && !walk->are_chunks_current; round++)
		FOR_EACH (const struct census_block, block, large)
			chunks_want(walk->remote, block->start, round);
	FOR_EACH (const struct census_block, block, large) {
		builder->block_start = block->start;
		builder->reach = 0;
		if (walk_find_block(walk, block->start, false, &now) && now.start == block->start &&
		    now.end - now.start == block->size && walk_is_lasting(walk, now))
			add_piece(builder, now, NULL, BOUNDS_OF_ALLOCATOR);
	}
	SORT_BY(builder->out.blocks, struct census_block, start);
}

struct pieces pieces_of_walk(struct walk *walk)
{
	g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
	struct builder builder = {
		{g_array_new(false, false, sizeof(struct census_block)), json_array()},
		.positions = positions};

	add_claims(&builder, walk);
	add_unnamed(&builder, walk);
	return builder.out;
}
