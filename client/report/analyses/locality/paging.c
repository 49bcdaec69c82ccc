#include "client/report/analyses/locality/paging.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum page_state {
	PAGE_UNTOUCHED,
	PAGE_PRESENT,
	PAGE_GIVEN_BACK,
};

static const bool HUGE_PAGES = true, SMALL_PAGES = false;

void paging_init(struct paging *paging, struct trace *trace, unsigned shift)
{
	*paging = (struct paging){trace, shift,
				  .is_huge_by_default =
					  json_is_true(json_at(trace->header, "huge_pages"))};
	sparse_init(&paging->pages, sizeof(uint8_t), "the table of pages");
}

static void set_size(struct paging *paging, uint32_t space, uint64_t start, uint64_t length,
		     const bool *is_huge)
{
	GTree **ranges = DENSE_AT(&paging->sizes, GTree *, space);

	if (!*ranges && !is_huge)
		return;
	*ranges = *ranges ?: address_tree_new(g_free);
	ranges_set(*ranges, (struct range){start, end_of(start, length), is_huge});
}

static void drop_page(void *context, G_GNUC_UNUSED uint32_t space, uint64_t page, void *item)
{
	const struct paging *paging = context;
	uint8_t *state = item;

	if (*state != PAGE_PRESENT)
		return;
	*state = PAGE_GIVEN_BACK;
	paging->forget(paging->context, page);
}

static void give_back(struct paging *paging, uint32_t space, uint64_t start, uint64_t length)
{
	sparse_visit_range(&paging->pages, space, start >> paging->shift,
			   end_of(start, length) >> paging->shift, drop_page, paging);
}

void paging_follow(struct paging *paging, uint32_t space, const struct tracerd_record *event)
{
	const uint64_t *field = event->event->fields;
	bool advises = event->kind == TRACERD_SYSCALL && field[0] == SYS_madvise;
	const struct tracerd_mapping *mapping =
		event->kind == TRACERD_MAP ? tracerd_reader_mapping(paging->trace->reader, field[0])
					   : NULL;

	if (advises && (field[3] == MADV_HUGEPAGE || field[3] == MADV_NOHUGEPAGE)) {
		set_size(paging, space, field[1], field[2],
			 field[3] == MADV_HUGEPAGE ? &HUGE_PAGES : &SMALL_PAGES);
	} else if (advises && field[3] == MADV_DONTNEED) {
		give_back(paging, space, field[1], field[2]);
	} else if (event->kind == TRACERD_UNMAP) {
		set_size(paging, space, field[0], field[1], NULL);
		give_back(paging, space, field[0], field[1]);
	} else if (event->kind == TRACERD_PLACEMENT && field[3]) {
		set_size(paging, space, field[0], field[1], &HUGE_PAGES);
	} else if (mapping && strstr(mapping->path, "hugepage")) {
		set_size(paging, space, mapping->start, mapping->end - mapping->start, &HUGE_PAGES);
	}
}

bool paging_is_huge(struct paging *paging, uint32_t space, uint64_t address)
{
	GTree *ranges = *DENSE_AT(&paging->sizes, GTree *, space);
	const struct range *range = ranges ? ranges_at(ranges, address) : NULL;

	return range ? *(const bool *)range->value : paging->is_huge_by_default;
}

bool paging_touch(struct paging *paging, uint32_t space, uint64_t address)
{
	uint8_t *state = SPARSE_AT(&paging->pages, uint8_t, space, address >> paging->shift);
	bool was_given_back = *state == PAGE_GIVEN_BACK;
	/* A file's pages come back several at a time, and need no zeroing. */
	const struct range *range =
		was_given_back
			? ranges_at(program_space(paging->trace->program, space)->mapped, address)
			: NULL;

	*state = PAGE_PRESENT;
	return range && !((const struct tracerd_mapping *)range->value)->inode;
}
