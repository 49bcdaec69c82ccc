/* Makes a file's sections fit for libdw and libelf, where compressors and linkers have not. */
#include "client/symbols/sections.h"

#include <dwarf.h>
#include <lzma.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2
/* Where the lines of discarded code go. No file has this address. */
#define NOWHERE (UINT64_C(1) << 62)
#define MOST_MINI_BYTES (UINT64_C(1) << 30)

static void *keep(struct image *image, void *buffer)
{
	g_ptr_array_add(image->buffers, buffer);
	return buffer;
}

/* libelf does this itself only from 0.189 on, and then only if it was built so. */
static void inflate_zstd(struct image *image, Elf_Scn *section, GElf_Shdr *header, uint64_t size)
{
	Elf_Data *data = elf_getdata(section, NULL);
	void *bytes = keep(image, g_try_malloc(size));

	if (!bytes || ZSTD_decompress(bytes, size, (char *)data->d_buf + sizeof(Elf64_Chdr),
				      data->d_size - sizeof(Elf64_Chdr)) != size)
		return;
	data->d_buf = bytes;
	data->d_size = header->sh_size = size;
	data->d_type = ELF_T_BYTE;
	header->sh_flags &= ~SHF_COMPRESSED;
	gelf_update_shdr(section, header);
}

Elf_Data *section_data(struct image *image, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr compression;

	if (!section || !gelf_getshdr(section, &header))
		return NULL;
	/* A .zdebug section is known by its first bytes. */
	if (!(header.sh_flags & SHF_COMPRESSED))
		elf_compress_gnu(section, 0, 0);
	else if (gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD)
		inflate_zstd(image, section, &header, compression.ch_size);
	else
		elf_compress(section, 0, 0);

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf && data->d_type != ELF_T_CHDR ? data : NULL;
}

const char *debug_section_name(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	size_t names;
	const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header)
				   ? elf_strptr(elf, names, header.sh_name)
				   : NULL;

	if (name && g_str_has_prefix(name, ".zdebug_"))
		return name + strlen(".zdebug_");
	return name && g_str_has_prefix(name, ".debug_") ? name + strlen(".debug_") : NULL;
}

/* The file itself is mapped read-only. */
static uint8_t *writable_copy(struct image *image, Elf_Data *data, size_t room)
{
	uint8_t *copy = keep(image, g_malloc0(data->d_size + room));

	return data->d_buf = memcpy(copy, data->d_buf, data->d_size);
}

uint64_t first_code_address(Elf *elf)
{
	uint64_t first = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			first = MIN(first, header.sh_addr);
	return first;
}

static uint64_t take_leb(struct section_reader *in)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = take_bytes_le(in, 1);
		value |= (byte & 0x7f) << (shift++ * 7 % 64);
	} while (byte & 0x80);
	return value;
}

/* Appends where the program sets an address below first_code. */
static void scan_line_program(struct section_reader in, size_t offset_size, uint64_t first_code,
			      GArray *places)
{
	unsigned version = take_bytes_le(&in, 2);
	uint8_t operands[UINT8_MAX + 1] = {0};

	skip_bytes(&in, version >= 5 ? 2 : 0);

	uint64_t header_length = take_bytes_le(&in, offset_size);
	struct section_reader header = in;

	skip_bytes(&header, version >= 4 ? 5 : 4);
	for (unsigned opcode = 1, base = take_bytes_le(&header, 1); opcode < base; opcode++)
		operands[opcode] = take_bytes_le(&header, 1);
	for (skip_bytes(&in, header_length); in.at < in.end;) {
		unsigned opcode = take_bytes_le(&in, 1);

		if (opcode == DW_LNS_fixed_advance_pc) {
			skip_bytes(&in, 2);
		} else if (opcode) {
			for (unsigned i = 0; i < operands[opcode]; i++)
				take_leb(&in);
		} else {
			uint64_t length = take_leb(&in);
			struct section_reader body = in;
			size_t place = in.at + 1;

			if (length == 9 && in.end - in.at >= length &&
			    take_bytes_le(&body, 1) == DW_LNE_set_address &&
			    take_bytes_le(&body, 8) < first_code)
				g_array_append_val(places, place);
			skip_bytes(&in, length);
		}
	}
}

/*
 * --gc-sections leaves the lines of a discarded function from address 0 on, where they reach into
 * the live code of a PIE or a library. libdw sorts all rows together, and cannot tell them apart.
 */
static void move_discarded_lines(struct image *image, Elf_Data *lines, uint64_t first_code)
{
	g_autoptr(GArray) places = g_array_new(false, false, sizeof(size_t));

	for (struct section_reader in = reader_of(lines); in.at < in.end;) {
		uint64_t length = take_bytes_le(&in, 4);
		size_t offset_size = length == UINT32_MAX ? 8 : 4;

		length = offset_size == 8 ? take_bytes_le(&in, 8) : length;

		size_t start = in.at;

		skip_bytes(&in, length);
		scan_line_program((struct section_reader){in.bytes, start, in.at}, offset_size,
				  first_code, places);
	}

	uint8_t *copy = places->len ? writable_copy(image, lines, 0) : NULL;

	FOR_EACH (size_t, place, places)
		memcpy(copy + *place, &(uint64_t){NOWHERE}, sizeof(uint64_t));
}

Dwarf *dwarf_from_elf(struct image *image, Elf *elf)
{
	Elf_Data *strings = NULL;
	bool has_addresses = false;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		const char *name = debug_section_name(elf, section);
		Elf_Data *data = name ? section_data(image, section) : NULL;

		if (data && g_str_equal(name, "line"))
			move_discarded_lines(image, data, first_code_address(elf));
		else if (data && g_str_equal(name, "str"))
			strings = data;
		has_addresses |= data && g_str_equal(name, "addr");
	}
	/* Every file with split units has a table of addresses. */
	if (strings && has_addresses) {
		writable_copy(image, strings, SPLIT_NAME_ROOM);
		image->strings = strings;
	}
	return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

Elf *mini_debug_elf(struct image *image)
{
	GElf_Shdr header;
	Elf_Data *data =
		section_data(image, elf_section_named(image_elf(image), ".gnu_debugdata", &header));

	for (size_t room = data ? 4 * data->d_size : 0; room && room < MOST_MINI_BYTES; room *= 2) {
		uint8_t *bytes = g_malloc(room);
		size_t taken = 0, size = 0;
		lzma_ret result = lzma_stream_buffer_decode(&(uint64_t){MOST_MINI_BYTES}, 0, NULL,
							    data->d_buf, &taken, data->d_size,
							    bytes, &size, room);

		if (result == LZMA_OK)
			return elf_memory(keep(image, bytes), size);
		g_free(bytes);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return NULL;
}
