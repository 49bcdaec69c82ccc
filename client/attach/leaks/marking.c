#include "client/attach/leaks/marking.h"

#include "client/symbols/code_roles.h"
#include "client/symbols/image.h"
#include "common/cleanup.h"

#include <fcntl.h>

/* Larger ranges are read once and not kept, and only after all smaller ones. */
#define LARGE_BYTES (256 << 10)
#define PAGES_AT_ONCE (CENSUS_MAX_BYTES / REMOTE_PAGE)
#define PAGE_WORDS (REMOTE_PAGE / sizeof(uint64_t))

struct marking {
	const struct held_process *process;
	const GArray *blocks;
	uint64_t lowest, highest;
	int pages; /* the pagemap, or -1 */
	uint8_t *reach;
	uint32_t *leaders;
	size_t left;	       /* that are not reached wholly */
	GArray *small, *large; /* struct span, still to be read */
	enum reach giving;     /* to what is found now */
	uint32_t leader;
	bool is_in_c_library;
};

static void add_range(struct marking *marking, struct span range)
{
	g_array_append_val(range.end - range.start < LARGE_BYTES ? marking->small : marking->large,
			   range);
}

/* glibc's lists point to a chunk's header, whose first word the block before it may use. */
static bool is_next_chunk(const struct marking *marking, const struct span *block, uint64_t pointer)
{
	return marking->is_in_c_library && pointer % 16 == 0 &&
	       block->end - pointer <= sizeof(uint64_t);
}

static void take_pointer(struct marking *marking, uint64_t pointer)
{
	size_t number = count_up_to(marking->blocks, pointer) - 1;
	const struct span *block = &g_array_index(marking->blocks, struct span, number);
	bool is_inside = pointer != block->start;
	uint8_t *reach = &marking->reach[number];

	if (is_inside && (pointer >= block->end || is_next_chunk(marking, block, pointer)))
		return;
	if (marking->giving == REACH_WHOLLY && is_inside) {
		*reach = MAX(*reach, REACH_POSSIBLE);
		return;
	}
	if (*reach >= marking->giving ||
	    (marking->giving == REACH_INDIRECT && number == marking->leader))
		return;
	*reach = marking->giving;
	marking->left -= marking->giving == REACH_WHOLLY;
	marking->leaders[number] = marking->leader;
	/* An earlier leader has been read. */
	if (marking->giving != REACH_INDIRECT || number > marking->leader)
		add_range(marking, *block);
}

static void take_words(struct marking *marking, const uint8_t *bytes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t word;

		memcpy(&word, bytes + i * sizeof(word), sizeof(word));
		if (word - marking->lowest <= marking->highest - marking->lowest)
			take_pointer(marking, word);
	}
}

static bool read_small(struct marking *marking, struct span range)
{
	uint8_t bytes[REMOTE_PAGE];

	for (uint64_t size; range.start < range.end; range.start += size) {
		size = MIN(range.end - range.start, sizeof(bytes));
		if (!remote_read(marking->process->remote, range.start, bytes, size))
			return false;
		take_words(marking, bytes, size / sizeof(uint64_t));
	}
	return true;
}

/* Reserved memory can be terabytes of which little is there. */
static bool has_pages(const struct marking *marking, struct memory_range range)
{
	uint64_t entries[PAGES_AT_ONCE];
	size_t count = range.size / REMOTE_PAGE;

	if (pread(marking->pages, entries, count * sizeof(*entries),
		  (off_t)(range.start / REMOTE_PAGE * sizeof(*entries))) !=
	    (ssize_t)(count * sizeof(*entries)))
		return true;
	for (size_t i = 0; i < count; i++)
		if (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED))
			return true;
	return false;
}

static bool read_large(struct marking *marking, struct span range)
{
	struct remote *remote = marking->process->remote;

	for (struct memory_range piece = {.start = range.start & -REMOTE_PAGE};
	     piece.start < range.end && marking->left; piece.start += piece.size) {
		piece.size = MIN((range.end - piece.start + REMOTE_PAGE - 1) & -REMOTE_PAGE,
				 CENSUS_MAX_BYTES);

		uint64_t from = MAX(range.start, piece.start),
			 to = MIN(range.end, piece.start + piece.size);
		bool is_there = has_pages(marking, piece);
		size_t cost = is_there ? piece.size / REMOTE_PAGE : PAGES_AT_ONCE / PAGE_WORDS;
		const uint8_t *bytes = NULL;

		if (cost > remote->pages_left ||
		    (is_there && !(bytes = remote->read(remote->context, &piece, 1, piece.size))))
			return false;
		remote->pages_left -= cost;
		if (bytes)
			take_words(marking, bytes + (from - piece.start),
				   (to - from) / sizeof(uint64_t));
	}
	return true;
}

static bool read_all(struct marking *marking)
{
	while (marking->left && (marking->small->len || marking->large->len)) {
		GArray *ranges = marking->small->len ? marking->small : marking->large;
		struct span range = g_array_index(ranges, struct span, --ranges->len);

		range = (struct span){(range.start + 7) & -8, range.end & -8};
		marking->is_in_c_library = module_is_c_library(
			module_set_find(marking->process->modules, range.start));
		if (!(ranges == marking->small ? read_small : read_large)(marking, range))
			return false;
	}
	return true;
}

static bool mark_reached(struct marking *marking)
{
	g_autoptr(GArray) roots = roots_find(marking->process);

	marking->giving = REACH_WHOLLY;
	take_words(marking, (const uint8_t *)marking->process->pointers->data,
		   marking->process->pointers->len);
	FOR_EACH (const struct span, root, roots)
		add_range(marking, *root);
	if (!roots->len || !read_all(marking))
		return false;
	marking->giving = REACH_POSSIBLE;
	for (size_t i = 0; i < marking->blocks->len; i++)
		if (marking->reach[i] == REACH_POSSIBLE)
			add_range(marking, g_array_index(marking->blocks, struct span, i));
	return read_all(marking);
}

/* Of a lost cycle, the first block leads. */
static bool group_lost(struct marking *marking)
{
	marking->giving = REACH_INDIRECT;
	for (marking->leader = 0; marking->leader < marking->blocks->len; marking->leader++) {
		if (marking->reach[marking->leader] != REACH_NONE)
			continue;
		add_range(marking, g_array_index(marking->blocks, struct span, marking->leader));
		if (!read_all(marking))
			return false;
	}
	return true;
}

/* A leader may have been found from a later one. */
static uint64_t last_leader(struct marking *marking, uint32_t number)
{
	uint32_t leader = number;

	while (marking->reach[leader] == REACH_INDIRECT)
		leader = marking->leaders[leader];
	for (uint32_t next; number != leader; number = next) {
		next = marking->leaders[number];
		marking->leaders[number] = leader;
	}
	return g_array_index(marking->blocks, struct span, leader).start;
}

GArray *leaks_find(const struct held_process *process)
{
	const GArray *blocks = process->inventory->live;
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct unreached_block));

	if (!blocks->len)
		return g_steal_pointer(&found);

	g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", process->tid);
	AUTO_CLOSE int pages = open(path, O_RDONLY | O_CLOEXEC);
	SCOPE_UNTIL_RETURN;
	uint8_t *reach = SCOPE_NEW(uint8_t, blocks->len);
	uint32_t *leaders = SCOPE_NEW(uint32_t, blocks->len);
	g_autoptr(GArray) small = g_array_new(false, false, sizeof(struct span));
	g_autoptr(GArray) large = g_array_new(false, false, sizeof(struct span));
	struct marking marking = {process,
				  blocks,
				  g_array_index(blocks, struct span, 0).start,
				  g_array_index(blocks, struct span, blocks->len - 1).end,
				  pages,
				  reach,
				  leaders,
				  blocks->len,
				  small,
				  .large = large};

	if (!mark_reached(&marking) || !group_lost(&marking))
		return NULL;
	for (uint32_t i = 0; i < blocks->len; i++)
		if (reach[i] != REACH_WHOLLY)
			g_array_append_val(
				found,
				((struct unreached_block){
					g_array_index(blocks, struct span, i).start, reach[i],
					reach[i] == REACH_INDIRECT ? last_leader(&marking, i)
								   : 0}));
	return g_steal_pointer(&found);
}
