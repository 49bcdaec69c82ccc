/*
 * Accesses by address and time, in a grid of fixed size. Rows are the pieces of memory that were
 * touched, so gaps take no room. When rows or columns run out, neighbours merge.
 */
#include "client/report/page/html.h"

#define MAP_ROWS 384
#define MAP_COLUMNS 256
#define FIRST_ROW_SHIFT 8
/* In a key, the address space stands above the address. */
#define SPACE_SHIFT 48

/* Boyer and Moore's vote: if any value has a majority, it is this one. */
struct majority {
	uint64_t lead;
	uint32_t value;
};

struct cell {
	uint64_t accesses;
	struct majority thread;
};

struct row {
	uint64_t key;
	struct majority object;
	struct cell cells[MAP_COLUMNS];
};

struct address_map {
	struct trace *trace;
	uint64_t accesses;
	unsigned row_shift, column_shift;
	struct sparse positions; /* uint32_t: of each key's row, plus 1 */
	size_t row_count;
	struct row rows[MAP_ROWS];
};

static inline void vote(struct majority *majority, struct majority votes)
{
	if (votes.value == majority->value)
		majority->lead += votes.lead;
	else if (votes.lead <= majority->lead)
		majority->lead -= votes.lead;
	else
		*majority = (struct majority){votes.lead - majority->lead, votes.value};
}

static void merge_cell(struct cell *into, struct cell other)
{
	into->accesses += other.accesses;
	vote(&into->thread, other.thread);
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return COMPARE(a->key, b->key);
}

static void merge_rows(struct address_map *map)
{
	size_t kept = 0;

	qsort(map->rows, map->row_count, sizeof(struct row), compare_rows);
	sparse_empty(&map->positions);
	map->row_shift++;
	for (struct row *row = map->rows; row < map->rows + map->row_count; row++) {
		row->key /= 2;
		if (!kept || map->rows[kept - 1].key != row->key) {
			memmove(&map->rows[kept++], row, sizeof(*row));
			*SPARSE_AT(&map->positions, uint32_t, 0, row->key) = kept;
			continue;
		}
		vote(&map->rows[kept - 1].object, row->object);
		for (size_t i = 0; i < MAP_COLUMNS; i++)
			merge_cell(&map->rows[kept - 1].cells[i], row->cells[i]);
	}
	map->row_count = kept;
}

static void merge_columns(struct address_map *map)
{
	map->column_shift++;
	for (struct row *row = map->rows; row < map->rows + map->row_count; row++) {
		for (size_t i = 0; i < MAP_COLUMNS / 2; i++) {
			row->cells[i] = row->cells[2 * i];
			merge_cell(&row->cells[i], row->cells[2 * i + 1]);
		}
		memset(row->cells + MAP_COLUMNS / 2, 0, sizeof(row->cells) / 2);
	}
}

static inline struct row *row_of(struct address_map *map, uint64_t place)
{
	while (G_UNLIKELY(map->row_count == MAP_ROWS))
		merge_rows(map);

	uint32_t *position = SPARSE_AT(&map->positions, uint32_t, 0, place >> map->row_shift);

	if (G_UNLIKELY(!*position)) {
		map->rows[map->row_count] = (struct row){.key = place >> map->row_shift};
		*position = ++map->row_count;
	}
	return &map->rows[*position - 1];
}

static inline void add(struct address_map *map, const struct tracerd_batch *batch, uint64_t address,
		       uint32_t object)
{
	uint64_t space = (uint64_t)batch->space << SPACE_SHIFT;
	struct row *row = row_of(map, space | address % (UINT64_C(1) << SPACE_SHIFT));

	if (G_UNLIKELY(map->accesses >> map->column_shift == MAP_COLUMNS))
		merge_columns(map);
	vote(&row->object, (struct majority){1, object});
	merge_cell(&row->cells[map->accesses++ >> map->column_shift],
		   (struct cell){1, {1, batch->thread}});
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct address_map *map = state;

	FOR_EACH_RECORD (access, batch) {

		if (!record_is_read_or_write(access) ||
		    (G_UNLIKELY(map->trace->narrowed) &&
		     !selects_access(map->trace, access->instruction,
				     field_of(map->trace->objects, batch, access))))
			continue;

		uint32_t object = objects_of(map->trace->objects, batch, access)->object->index;

		for (uint64_t done = 0; done < access->size; done += map->trace->line_size)
			add(map, batch, access->address + done, object);
	}
	return true;
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct address_map *map = SCOPE_NEW(struct address_map, 1);

	map->trace = trace;
	map->row_shift = FIRST_ROW_SHIFT;
	sparse_init(&map->positions, sizeof(uint32_t), "the address map");
	return map;
}

static json_t *row_to_json(const struct address_map *map, const struct row *row)
{
	struct objects *objects = map->trace->objects;
	json_t *accesses = json_array(), *threads = json_array();

	for (uint64_t i = 0; i << map->column_shift < map->accesses; i++) {
		json_array_append_new(accesses, json_integer(row->cells[i].accesses));
		json_array_append_new(threads, json_integer(row->cells[i].thread.value));
	}
	return json_pack("{s:o s:s s:o s:o}", "address",
			 json_address((row->key << map->row_shift) % (UINT64_C(1) << SPACE_SHIFT)),
			 "object", object_name(objects, objects_get(objects, row->object.value)),
			 "accesses", accesses, "threads", threads);
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct address_map *map = state;
	json_t *result = json_pack("{s:[]}", "rows");

	qsort(map->rows, map->row_count, sizeof(struct row), compare_rows);
	json_set_count(result, "row_size", UINT64_C(1) << map->row_shift);
	json_set_count(result, "column_accesses", UINT64_C(1) << map->column_shift);
	for (size_t i = 0; i < map->row_count; i++)
		json_array_append_new(json_at(result, "rows"), row_to_json(map, &map->rows[i]));
	return result;
}

struct analysis address_map_analysis = {
	.name = "address_map",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_WORK,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = consume,
	.finish = finish,
};
