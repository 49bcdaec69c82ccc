#include "proto/write/shared.h"

#include "proto/format/block_bytes.h"
#include "proto/format/predict.h"

#include <xxhash.h>

#define FLUSH_SIZE (1 << 20)
#define FIRST_PATH_CAPACITY 4096

struct known_block {
	uint32_t first_path;
	uint32_t size;
	uint8_t bytes[];
};

static guint known_block_hash(const void *key)
{
	const struct known_block *block = key;

	return XXH3_64bits(block->bytes, block->size);
}

static gboolean known_block_equal(const void *one, const void *other)
{
	const struct known_block *a = one, *b = other;

	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static void *larger_copy(struct dictionary *dictionary, const void *table, size_t item_size)
{
	void *copy = g_malloc_n(dictionary->path_capacity, item_size);

	if (table)
		memcpy(copy, table, dictionary->path_count * item_size);
	g_ptr_array_add(dictionary->path_tables, copy);
	return copy;
}

static void grow_paths(struct dictionary *dictionary)
{
	dictionary->path_capacity = MAX(2 * dictionary->path_capacity, FIRST_PATH_CAPACITY);
	dictionary->paths = larger_copy(dictionary, (void *)dictionary->paths, sizeof(uint64_t));
	dictionary->record_counts =
		larger_copy(dictionary, dictionary->record_counts, sizeof(uint16_t));
}

void dictionary_init(struct dictionary *dictionary, struct queue *queue)
{
	g_mutex_init(&dictionary->lock);
	dictionary->queue = queue;
	dictionary->spaces = g_hash_table_new(NULL, NULL);
	dictionary->blocks = g_ptr_array_new_with_free_func(g_free);
	dictionary->blocks_by_bytes = g_hash_table_new(known_block_hash, known_block_equal);
	dictionary->path_tables = g_ptr_array_new_with_free_func(g_free);
	grow_paths(dictionary);
	dictionary->paths[0] = RUN_STAMP | PATH_UNUSUAL;
	dictionary->record_counts[0] = 0;
	dictionary->path_count = 1;
}

void dictionary_clear(struct dictionary *dictionary)
{
	draft_free(dictionary->pending);
	g_hash_table_unref(dictionary->spaces);
	g_hash_table_unref(dictionary->blocks_by_bytes);
	g_ptr_array_unref(dictionary->blocks);
	g_ptr_array_unref(dictionary->path_tables);
	g_mutex_clear(&dictionary->lock);
}

struct path_view dictionary_paths(const struct dictionary *dictionary)
{
	/* The count first: any table that is published by then holds that many. */
	size_t count = dictionary->path_count;

	return (struct path_view){.entries = dictionary->paths, .count = count};
}

int writer_run_length(const struct writer *writer, uint64_t word)
{
	struct path_view view = dictionary_paths(&writer->dictionary);

	return path_view_has(view, word) ? (int)path_length(view.entries[run_path(word)]) : -1;
}

uint64_t writer_run_word(const struct writer *writer, uint64_t path)
{
	return run_word(path, run_values(writer->dictionary.paths[path]));
}

unsigned writer_run_records(const struct writer *writer, uint64_t word)
{
	return writer->dictionary.record_counts[run_path(word)];
}

static void flush(struct dictionary *dictionary)
{
	if (dictionary->pending)
		queue_push(dictionary->queue, g_steal_pointer(&dictionary->pending));
}

/* The draft to which a definition of about this size is to be added. */
static struct draft *make_room(struct dictionary *dictionary, size_t size)
{
	if (dictionary->pending && draft_size(dictionary->pending) > FLUSH_SIZE)
		flush(dictionary);
	if (!dictionary->pending)
		dictionary->pending = draft_new(CHUNK_DEFINITIONS, 1);
	dictionary->size += size;
	return dictionary->pending;
}

static void define(struct dictionary *dictionary, enum definition type, const void *bytes,
		   size_t size)
{
	draft_define(make_room(dictionary, size), type, bytes, size);
}

static uint64_t refuse(struct dictionary *dictionary, const char *message)
{
	queue_fail(dictionary->queue,
		   g_error_new_literal(G_FILE_ERROR, G_FILE_ERROR_INVAL, message));
	return 0;
}

uint32_t writer_number_thread(struct writer *writer, uint32_t pid, uint32_t tid, uint32_t space)
{
	struct dictionary *dictionary = &writer->dictionary;
	LOCK_UNTIL_RETURN(&dictionary->lock);
	void *key = GUINT_TO_POINTER(space);
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(dictionary->spaces, key));
	uint8_t bytes[3 * VARINT_MAX];

	if (!number) {
		number = g_hash_table_size(dictionary->spaces) + 1;
		g_hash_table_insert(dictionary->spaces, key, GUINT_TO_POINTER(number));
	}

	const uint8_t *end = put_varint(put_varint(put_varint(bytes, pid), tid), number - 1);

	define(dictionary, DEFINE_THREAD, bytes, end - bytes);
	return dictionary->threads++;
}

uint32_t writer_define_mapping(struct writer *writer, const struct tracerd_mapping *mapping)
{
	struct dictionary *dictionary = &writer->dictionary;
	LOCK_UNTIL_RETURN(&dictionary->lock);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	const char *path = mapping->path ?: "";

	bytes_add_varint(bytes, mapping->flags);
	bytes_add_varint(bytes, mapping->start);
	bytes_add_varint(bytes, mapping->end - mapping->start);
	bytes_add_varint(bytes, mapping->offset);
	bytes_add_varint(bytes, mapping->device);
	bytes_add_varint(bytes, mapping->inode);
	bytes_add_data(bytes, path, strnlen(path, DATA_MAX_SIZE));
	define(dictionary, DEFINE_MAPPING, bytes->data, bytes->len);
	return ++dictionary->mappings;
}

void dictionary_add_note(struct dictionary *dictionary, uint32_t type, uint64_t id,
			 const void *bytes, size_t size)
{
	LOCK_UNTIL_RETURN(&dictionary->lock);

	if (size > DATA_MAX_SIZE)
		refuse(dictionary, "a note is too large for the trace");
	else
		draft_define_note(make_room(dictionary, size), type, id, bytes, size);
}

static void add_paths(struct dictionary *dictionary, const struct block *block, unsigned first)
{
	size_t count = dictionary->path_count;
	unsigned skipped = first ? first + block->instructions[first - 1].operands_end : 0;
	uint64_t opaque = 0;

	if (count + block->count > dictionary->path_capacity)
		grow_paths(dictionary);
	for (uint64_t i = first; i < block->count; i++) {
		const struct block_instruction *instruction = &block->instructions[i];

		opaque += !!(instruction->flags & TRACERD_INSTRUCTION_OPAQUE);
		dictionary->record_counts[count] = i + 1 + instruction->operands_end - skipped;
		atomic_init(&dictionary->paths[count++],
			    instruction->values_end | PATH_UNUSUAL | opaque << PATH_OPAQUE_SHIFT |
				    (i - first + 1) << PATH_LENGTH_SHIFT);
	}
	dictionary->path_count = count;
}

/* A block that is defined again, as after a flush of the code cache, keeps its paths. */
static uint64_t add_block(struct dictionary *dictionary, const struct block *block, unsigned first)
{
	union {
		struct known_block block;
		uint8_t room[sizeof(struct known_block) + BLOCK_MAX_BYTES];
	} key;

	key.block.first_path = dictionary->path_count;
	key.block.size = put_block(key.block.bytes, block, first) - key.block.bytes;

	struct known_block *known = g_hash_table_lookup(dictionary->blocks_by_bytes, &key.block);

	if (known)
		return known->first_path;
	/* A path can take two ids in the file. */
	if (2 * (dictionary->path_count + block->count) > MAX_PATHS)
		return refuse(dictionary, "the program has run more code than a trace can hold");
	add_paths(dictionary, block, first);
	known = g_memdup2(&key, sizeof(*known) + key.block.size);
	g_hash_table_add(dictionary->blocks_by_bytes, known);
	g_ptr_array_add(dictionary->blocks, known);
	return known->first_path;
}

uint64_t writer_define_block(struct writer *writer, const struct block *block)
{
	struct dictionary *dictionary = &writer->dictionary;
	LOCK_UNTIL_RETURN(&dictionary->lock);

	if (!block_is_valid(block) || !block_has_mappings_up_to(block, dictionary->mappings))
		return refuse(dictionary, "an engine described a block that a trace cannot hold");
	return add_block(dictionary, block, 0);
}

static int compare_first_path(const void *path, const void *element)
{
	uint64_t first = (*(struct known_block *const *)element)->first_path;

	return (*(const uint64_t *)path > first) - (*(const uint64_t *)path < first);
}

/* Returns its first path. */
static uint64_t load_block(const struct dictionary *dictionary, uint64_t path, struct block *block)
{
	uint64_t first = path + 1 - path_length(dictionary->paths[path]);
	struct known_block *const *known =
		bsearch(&first, dictionary->blocks->pdata, dictionary->blocks->len, sizeof(void *),
			compare_first_path);
	struct span span = span_of((*known)->bytes, (*known)->size);

	take_block(&span, block);
	return first;
}

void writer_run_block(struct writer *writer, uint64_t word, struct block *block)
{
	LOCK_UNTIL_RETURN(&writer->dictionary.lock);

	block->count = run_path(word) - load_block(&writer->dictionary, run_path(word), block) + 1;
}

uint64_t dictionary_add_tail(struct dictionary *dictionary, uint64_t path, unsigned skip)
{
	LOCK_UNTIL_RETURN(&dictionary->lock);
	struct block block;
	uint64_t first = load_block(dictionary, path, &block);
	uint64_t tail = add_block(dictionary, &block, skip);

	return tail ? tail + (path - first) - skip : 0;
}

/* An encoder that still sees a path's earlier id is not wrong: that one stays defined. */
static void put_in_file(struct dictionary *dictionary, const struct block *block, uint64_t first)
{
	const uint64_t id_and_row =
		(uint64_t)(MAX_PATHS - 1) << PATH_ID_SHIFT | (uint64_t)UINT16_MAX << PATH_ROW_SHIFT;
	uint64_t row = (uint16_t)dictionary->rows_in_file;
	_Atomic uint64_t *paths = &dictionary->paths[first];
	uint8_t bytes[BLOCK_MAX_BYTES];

	define(dictionary, DEFINE_BLOCK, bytes, put_block(bytes, block, 0) - bytes);
	for (unsigned i = 0; i < block->count; i++) {
		uint64_t entry = (paths[i] & ~id_and_row) | row << PATH_ROW_SHIFT |
				 (uint64_t)++dictionary->paths_in_file << PATH_ID_SHIFT;

		if (!path_opaque_count(entry))
			entry &= ~(uint64_t)PATH_UNUSUAL;
		atomic_store_explicit(&paths[i], entry, memory_order_release);
	}
	dictionary->rows_in_file += rows_of(block->instructions[block->count - 1].values_end);
}

/*
 * Most blocks are only ever left early, so at first the file gets just what has run. If a run goes
 * further, the whole block is put there too.
 */
void dictionary_use(struct dictionary *dictionary, uint64_t path)
{
	LOCK_UNTIL_RETURN(&dictionary->lock);
	struct block block;

	if (path_id(dictionary->paths[path]))
		return;

	uint64_t first = load_block(dictionary, path, &block);

	if (!path_id(dictionary->paths[first]))
		block.count = path - first + 1;
	put_in_file(dictionary, &block, first);
}

void dictionary_flush(struct dictionary *dictionary)
{
	LOCK_UNTIL_RETURN(&dictionary->lock);
	flush(dictionary);
}
