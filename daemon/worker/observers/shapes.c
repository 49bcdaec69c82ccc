#include "daemon/worker/observers/shapes.h"

#include "daemon/worker/ptrace/state/thread.h"

void shapes_init(struct shapes *shapes, struct writer *writer, void *(*make)(const struct block *))
{
	*shapes = (struct shapes){writer, make, .all = address_table_new(g_free)};
}

void shapes_clear(struct shapes *shapes)
{
	g_hash_table_unref(shapes->all);
}

static void *find(struct shapes *shapes, uint64_t word)
{
	uint64_t **recent = &shapes->recent[run_path(word) % RECENT_SHAPES];
	struct block block;

	if (*recent && **recent == word)
		return *recent;
	*recent = g_hash_table_lookup(shapes->all, &word);
	if (!*recent && writer_run_length(shapes->writer, word) > 0) {
		writer_run_block(shapes->writer, word, &block);
		*recent = shapes->make(&block);
		**recent = word;
		g_hash_table_add(shapes->all, *recent);
	}
	return *recent;
}

size_t shapes_read_run(struct shapes *shapes, const volatile uint64_t *words, size_t count,
		       uint64_t run[1 + BLOCK_MAX_VALUES], void **shape)
{
	run[0] = words[0];

	size_t size = 1 + run_values(run[0]);

	*shape = run[0] == RUN_STAMP ? NULL : find(shapes, run[0]);
	if (size > count || (!*shape && run[0] != RUN_STAMP))
		return 0;
	for (size_t i = 1; i < size; i++)
		run[i] = words[i];
	return size;
}
