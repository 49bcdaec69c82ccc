/* An index of .eh_frame, which describes every function, even in a stripped file. */
#include "client/symbols/image.h"

/* In a description: after its length, its link to the common entry and its code's start. */
#define CODE_SIZE_OFFSET 12

static int compare_entries(const void *left, const void *right)
{
	const struct frame_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

/* On x86-64, a description's code start is relative, and it and the size are 32 bits wide. */
static void add_entries(GArray *index, Elf *elf, Elf_Data *frames)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next; dwarf_next_cfi(ident, frames, true, at, &next, &entry) == 0;
	     at = next) {
		struct frame_entry item = {.description = (int32_t)at};

		if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < 8)
			continue;
		memcpy(&item.start, entry.fde.start, sizeof(item.start));
		item.start = (int32_t)(item.start + (entry.fde.start - (uint8_t *)frames->d_buf));
		g_array_append_val(index, item);
	}
}

const struct frame_index *image_frame_index(struct image *image)
{
	struct frame_index *index = &image->frame_index;

	if (index->entries)
		return index;

	GElf_Shdr header;
	Elf_Scn *section = elf_section_named(image_elf(image), ".eh_frame", &header);
	Elf_Data *frames = section ? elf_rawdata(section, NULL) : NULL;

	index->entries = g_array_new(FALSE, FALSE, sizeof(struct frame_entry));
	if (frames && frames->d_buf) {
		index->address = header.sh_addr;
		index->bytes = frames->d_buf;
		add_entries(index->entries, image->elf, frames);
		g_array_sort(index->entries, compare_entries);
	}
	return index;
}

uint64_t image_frame_start(struct image *image, uint64_t address)
{
	const struct frame_index *index = image_frame_index(image);
	const struct frame_entry *entries = (struct frame_entry *)(void *)index->entries->data;
	int64_t offset = (int64_t)(address - index->address);
	size_t low = 0, high = index->entries->len;
	uint32_t size;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (entries[middle].start > offset)
			high = middle;
		else
			low = middle + 1;
	}
	if (low-- == 0)
		return 0;
	memcpy(&size, index->bytes + (uint32_t)entries[low].description + CODE_SIZE_OFFSET,
	       sizeof(size));
	return offset < (int64_t)entries[low].start + size ? index->address + entries[low].start
							   : 0;
}
