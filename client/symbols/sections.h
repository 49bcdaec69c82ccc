/* Inside the symbols library: the bytes of sections. What is made here lasts as long as the image.
 */
#pragma once

#include "client/symbols/image.h"

/* Spare bytes after image->strings, for split.c. */
#define SPLIT_NAME_ROOM 32

/* Decompressed. NULL if it has none, or they are damaged. section may be NULL. */
Elf_Data *section_data(struct image *image, Elf_Scn *section);
/* "info" for .debug_info or .zdebug_info; NULL for a section of another kind. */
const char *debug_section_name(Elf *elf, Elf_Scn *section);
/* Linkers move what they discard below this. */
uint64_t first_code_address(Elf *elf);
/* As dwarf_begin_elf(). elf may be NULL. */
Dwarf *dwarf_from_elf(struct image *image, Elf *elf);
/* The symbol table that Fedora and RHEL leave in a stripped file, or NULL. The caller ends it. */
Elf *mini_debug_elf(struct image *image);

/* What lies past the end reads as zeros. */
struct section_reader {
	const uint8_t *bytes;
	size_t at, end;
};

static inline struct section_reader reader_of(const Elf_Data *data)
{
	return data ? (struct section_reader){data->d_buf, 0, data->d_size}
		    : (struct section_reader){0};
}

static inline void skip_bytes(struct section_reader *in, uint64_t size)
{
	in->at += MIN(size, in->end - in->at);
}

static inline uint64_t take_bytes_le(struct section_reader *in, size_t size)
{
	uint64_t value = 0;

	if (size <= in->end - in->at)
		memcpy(&value, in->bytes + in->at, size);
	skip_bytes(in, size);
	return value;
}
