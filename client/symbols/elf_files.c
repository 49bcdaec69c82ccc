/* Opens ELF files, whoever may have named them, and tells which build each is. */
#include "client/symbols/image.h"
#include "common/cleanup.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <xxhash.h>

int open_regular_file(const char *path)
{
	struct stat status;

	/* Opening a device can have effects. O_NONBLOCK is for a FIFO that appears after stat(). */
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

Elf *elf_from_descriptor(int fd)
{
	g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || elf_cntl(elf, ELF_C_FDREAD) < 0)
		return NULL;
	return g_steal_pointer(&elf);
}

Elf *elf_from_vdso(void)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	/* The section headers come last. */
	return header ? elf_memory((char *)header,
				   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
		      : NULL;
}

Elf *elf_from_path(const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(path);

	return elf_from_descriptor(fd);
}

const char *intern_hex(struct symbolizer *symbolizer, const uint8_t *bytes, size_t size)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_chunk_insert_const(symbolizer->strings, text->str);
}

struct identity elf_identity(struct symbolizer *symbolizer, Elf *elf)
{
	const void *build_id;
	ssize_t length = dwelf_elf_gnu_build_id(elf, &build_id);

	if (length > 0)
		return (struct identity){.build_id = intern_hex(symbolizer, build_id, length)};

	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	XXH128_canonical_t hash;

	XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
	return (struct identity){.hash = intern_hex(symbolizer, hash.digest, sizeof(hash.digest))};
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
			return section;
	return NULL;
}
