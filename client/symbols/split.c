#include "client/symbols/split.h"

#include "client/symbols/sections.h"
#include "client/symbols/units.h"
#include "common/cleanup.h"

#include <dwarf.h>
#include <inttypes.h>
#include <sys/mman.h>

#define INDEX_HEADER_BYTES 16
#define STRING_OFFSETS_HEADER_BYTES 8

/* An ELF file in the making. */
struct draft {
	GByteArray *bytes;
	GArray *headers;
	GString *names;
};

static void add_section(struct draft *draft, const char *name, const void *bytes, size_t size)
{
	Elf64_Shdr header = {draft->names->len, SHT_PROGBITS, .sh_offset = draft->bytes->len,
			     .sh_size = size, .sh_addralign = 1};

	g_string_append_printf(draft->names, ".debug_%s%c", name, '\0');
	g_array_append_val(draft->headers, header);
	g_byte_array_append(draft->bytes, bytes, size);
}

static int write_draft(struct draft *draft)
{
	Elf64_Shdr names = {0, SHT_STRTAB, .sh_offset = draft->bytes->len,
			    .sh_size = draft->names->len};
	AUTO_CLOSE int fd = memfd_create("dwo", MFD_CLOEXEC);

	g_array_append_val(draft->headers, names);
	/* With the zeros that align the headers. */
	g_string_append_len(draft->names, (const char[8]){0},
			    -(draft->bytes->len + draft->names->len) % 8);
	g_byte_array_append(draft->bytes, (uint8_t *)draft->names->str, draft->names->len);

	const Elf64_Ehdr header = {
		{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		ET_REL,
		EM_X86_64,
		EV_CURRENT,
		.e_shoff = draft->bytes->len,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(names),
		.e_shnum = draft->headers->len,
		.e_shstrndx = draft->headers->len - 1};

	memcpy(draft->bytes->data, &header, sizeof(header));
	g_byte_array_append(draft->bytes, (uint8_t *)draft->headers->data,
			    draft->headers->len * sizeof(names));
	return write(fd, draft->bytes->data, draft->bytes->len) == draft->bytes->len
		       ? g_steal_fd(&fd)
		       : -1;
}

static Elf_Data *data_named(struct image *image, Elf *elf, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (g_strcmp0(debug_section_name(elf, section), name) == 0)
			return section_data(image, section);
	return NULL;
}

static uint64_t number_at(const Elf_Data *data, uint64_t offset, size_t size)
{
	struct section_reader in = reader_of(data);

	skip_bytes(&in, offset);
	return take_bytes_le(&in, size);
}

/* A package has one table of strings, which may be far larger than a unit's share. */
static void add_own_strings(struct draft *draft, const Elf_Data *all, const uint8_t *offsets,
			    size_t size, size_t first)
{
	g_autoptr(GString) strings = g_string_new(NULL);
	g_autofree uint32_t *own = g_memdup2(offsets, size);

	for (size_t i = first / sizeof(*own); all && i < size / sizeof(*own); i++) {
		size_t offset = MIN(own[i], all->d_size);
		const char *text = (const char *)all->d_buf + offset;

		own[i] = strings->len;
		g_string_append_len(strings, text, strnlen(text, all->d_size - offset));
		g_string_append_c(strings, '\0');
	}
	add_section(draft, "str_offsets.dwo", own, size);
	add_section(draft, "str.dwo", strings->str, strings->len);
}

/* The index is in section 7.3.5 of DWARF 5. Version 2 is GNU's, for DWARF 4. */
static void add_from_package(struct draft *draft, struct image *image, Elf *package, uint64_t id)
{
	static const char *const sections[2][9] = {
		{NULL, "info.dwo", NULL, "abbrev.dwo", "line.dwo", "loc.dwo", "str_offsets.dwo"},
		{NULL, "info.dwo", NULL, "abbrev.dwo", "line.dwo", "loclists.dwo",
		 "str_offsets.dwo", NULL, "rnglists.dwo"},
	};
	const Elf_Data *index = data_named(image, package, "cu_index");
	bool is_standard = number_at(index, 0, 2) == 5;
	uint64_t columns = number_at(index, 4, 4), units = number_at(index, 8, 4);
	uint64_t slots = number_at(index, 12, 4), row = 0;
	uint64_t rows = INDEX_HEADER_BYTES + 8 * slots, kinds = rows + 4 * slots;

	if (!index || kinds > index->d_size || columns >= G_N_ELEMENTS(*sections))
		return;
	for (uint64_t slot = 0; slot < slots; slot++)
		if (number_at(index, INDEX_HEADER_BYTES + 8 * slot, 8) == id)
			row = number_at(index, rows + 4 * slot, 4);
	for (uint64_t column = 0; row && column < columns; column++) {
		uint64_t kind = number_at(index, kinds + 4 * column, 4);
		uint64_t cell = kinds + 4 * (row * columns + column);
		uint64_t offset = number_at(index, cell, 4);
		uint64_t size = number_at(index, cell + 4 * units * columns, 4);
		const char *name =
			kind < G_N_ELEMENTS(*sections) ? sections[is_standard][kind] : NULL;
		const Elf_Data *data = name ? data_named(image, package, name) : NULL;

		if (!data || offset + size > data->d_size)
			continue;

		const uint8_t *bytes = (const uint8_t *)data->d_buf + offset;

		if (g_str_equal(name, "str_offsets.dwo"))
			add_own_strings(draft, data_named(image, package, "str.dwo"), bytes, size,
					is_standard ? STRING_OFFSETS_HEADER_BYTES : 0);
		else
			add_section(draft, name, bytes, size);
	}
}

static void add_all(struct draft *draft, struct image *image, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = debug_section_name(elf, section);
		const Elf_Data *data = name ? section_data(image, section) : NULL;

		if (data)
			add_section(draft, name, data->d_buf, data->d_size);
	}
}

static bool has_unit(int fd, uint64_t id)
{
	Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
	Dwarf_CU *unit = NULL;
	uint64_t found = ~id;
	uint8_t type = 0;
	Dwarf_Die die;

	while (type != DW_UT_split_compile && next_unit(dwarf, &unit, &die))
		dwarf_cu_info(unit, NULL, &type, NULL, NULL, &found, NULL, NULL);
	dwarf_end(dwarf);
	return found == id;
}

static int unit_from(struct image *image, const char *path, uint64_t id)
{
	g_autoptr(Elf) elf = elf_from_path(path);

	if (!elf)
		return -1;

	g_autoptr(GByteArray) bytes = g_byte_array_set_size(g_byte_array_new(), sizeof(Elf64_Ehdr));
	g_autoptr(GArray) headers = g_array_new(false, true, sizeof(Elf64_Shdr));
	g_autoptr(GString) names = g_string_new_len("", 1);
	struct draft draft = {bytes, g_array_set_size(headers, 1), names};

	if (g_str_has_suffix(path, ".dwp"))
		add_from_package(&draft, image, elf, id);
	else
		add_all(&draft, image, elf);

	AUTO_CLOSE int fd = write_draft(&draft);

	return fd >= 0 && has_unit(fd, id) ? g_steal_fd(&fd) : -1;
}

static const char *file_name_of(Dwarf_Die *skeleton)
{
	return string_attribute(skeleton, DW_AT_dwo_name)
		       ?: string_attribute(skeleton, DW_AT_GNU_dwo_name);
}

int split_unit_file(struct image *image, Dwarf_Die *skeleton, char **name)
{
	const char *file = file_name_of(skeleton);
	const char *directory = string_attribute(skeleton, DW_AT_comp_dir);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *home = g_path_get_dirname(image->path);
	uint64_t id;
	int fd = -1;

	if (!file || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) < 0)
		return -1;
	*name = g_strdup_printf("%016" PRIx64 ".dwo", id);

	g_autofree char *built =
		g_canonicalize_filename(file, directory && *directory == '/' ? directory : "/");
	g_autofree char *package = g_strconcat(image->path, ".dwp", NULL);

	image_add_tails(image, built, paths);
	g_ptr_array_add(paths, g_build_filename(home, file, NULL));
	image_add_tails(image, package, paths);
	g_ptr_array_add(paths, store_path(*name));
	for (unsigned i = 0; i < paths->len && fd < 0; i++)
		fd = unit_from(image, paths->pdata[i], id);
	return fd;
}

/*
 * libdw opens the file that a skeleton names, unchecked, and has no way to be given one. So for a
 * moment the skeleton names ours.
 */
static bool link_unit(struct image *image, Dwarf_Die *skeleton, Dwarf_Die *contents)
{
	g_autofree char *stored = NULL;
	AUTO_CLOSE int fd = split_unit_file(image, skeleton, &stored);
	char *name = (char *)file_name_of(skeleton), saved[SPLIT_NAME_ROOM];

	if (fd < 0 || !image->strings ||
	    (uintptr_t)name - (uintptr_t)image->strings->d_buf >= image->strings->d_size)
		return false;
	memcpy(saved, name, sizeof(saved));
	snprintf(name, sizeof(saved), "/proc/self/fd/%d", fd);
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, contents, NULL, NULL, NULL);
	memcpy(name, saved, sizeof(saved));
	return contents->cu;
}

bool unit_contents(struct image *image, Dwarf_Die *unit, Dwarf_Die *contents)
{
	if (!file_name_of(unit)) {
		*contents = *unit;
		return true;
	}

	Dwarf_Die *known = g_hash_table_lookup(image->split_units, unit->cu);

	if (!known) {
		g_hash_table_insert(image->split_units, unit->cu, known = g_new0(Dwarf_Die, 1));
		if (!link_unit(image, unit, known))
			symbolizer_warn(
				image->symbolizer,
				"%s has split debug information that is missing or has "
				"changed, so some of it gets no inlined frames or variables; "
				"put its .dwo or .dwp files in a directory of "
				"TRACERD_SYMBOL_PATH",
				image->path);
	}
	*contents = *known;
	return known->cu;
}
