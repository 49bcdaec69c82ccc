#include "client/report/analyses/sharing/homes.h"

#include "client/model/events.h"

#define PAGE_SHIFT 12
#define FIRST_FILE_SPACE (UINT32_C(1) << 26)

/* Anonymous shared memory has an inode too. A System V segment's is its id, which may be 0. */
struct file {
	uint64_t device, inode;
	uint32_t space;
};

void homes_follow(struct homes *homes, const struct tracerd_batch *batch)
{
	const uint32_t shared = TRACERD_MAPPING_SHARED | TRACERD_MAPPING_WRITE;
	/* Such an event begins its batch. */
	const struct tracerd_record *first = batch->records;

	homes->pid = homes->pid ?: batch->pid;
	homes->is_needed |= homes->has_shared && batch->pid != homes->pid;
	if (!event_changes_program(first))
		return;

	const struct tracerd_mapping *mapping =
		first->kind == TRACERD_MAP
			? tracerd_reader_mapping(homes->program->reader, first->event->fields[0])
			: NULL;

	homes->epoch += first->kind != TRACERD_ALLOCATE && first->kind != TRACERD_FREE;
	homes->has_shared |= mapping && (mapping->flags & shared) == shared;
}

static struct home find_home(struct homes *homes, uint32_t space, uint64_t address)
{
	const struct range *range =
		ranges_at(program_space(homes->program, space)->mapped, address);
	const struct tracerd_mapping *mapping = range ? range->value : NULL;

	if (!mapping || !(mapping->flags & TRACERD_MAPPING_SHARED) ||
	    !(mapping->device | mapping->inode))
		return (struct home){.space = space};

	struct file like = {mapping->device, mapping->inode, FIRST_FILE_SPACE + homes->files.count};

	return (struct home){TABLE_ROW(&homes->files, &like, space)->space,
			     mapping->offset - mapping->start};
}

struct home homes_look_up(struct homes *homes, uint32_t space, uint64_t address)
{
	uint64_t page = address >> PAGE_SHIFT;
	struct home_of_page *recent = &homes->recent[page % HOMES_REMEMBERED];

	if (recent->page != page || recent->space != space || recent->epoch != homes->epoch)
		*recent = (struct home_of_page){page, homes->epoch, space,
						find_home(homes, space, address)};
	return recent->home;
}
