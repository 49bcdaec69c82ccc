/* Inside the symbols library. An image is one ELF file; its addresses are the file's own. */
#pragma once

#include "client/common/json.h"
#include "client/common/text.h"
#include "client/symbols/symbols.h"

#include <elfutils/libdw.h>
#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

#define VDSO_PATH "[vdso]"
/* Damaged DWARF can nest, or refer to itself, without end. */
#define MAX_DIE_DEPTH 256
/* Reading more DWARF than this would put off a trace by many seconds. */
#define MOST_PREPARED_BYTES (UINT64_C(256) << 20)

struct symbolizer {
	symbolizer_warning *warn;
	void *context;
	GHashTable *warnings; /* those given so far */
	GStringChunk *strings;
	GHashTable *images;	  /* identity -> struct image */
	GHashTable *live_images;  /* "device:inode" -> struct image */
	GHashTable *modules;	  /* identity, bias and path -> struct module */
	GHashTable *module_notes; /* GBytes -> struct module */
};

/* Either build_id or hash is set. */
struct identity {
	const char *build_id;
	const char *hash;
};

/* Offsets from the start of .eh_frame, laid out as in the table of .eh_frame_hdr. */
struct frame_entry {
	int32_t start, description;
};

struct frame_index {
	uint64_t address;
	const uint8_t *bytes;
	GArray *entries; /* sorted */
};

struct image {
	struct symbolizer *symbolizer;
	struct identity identity;
	const char *path;
	/* A process that had it mapped, and where: ways to the file through /proc. */
	pid_t pid;
	uint64_t mapping_start, mapping_end;

	/* Each is filled in by its accessor, on first use. */
	bool searched, searched_debug, searched_dwarf, is_prepared;
	Elf *elf, *debug_elf, *shared_elf;
	Dwarf *dwarf, *shared_dwarf;
	struct symbol_table *table; /* it is freed with the parts */
	struct frame_index frame_index;
	Elf *mini_elf;
	Elf_Data *strings; /* .debug_str, if it can be written to */

	GPtrArray *buffers;	 /* that its files' sections lie in */
	GHashTable *split_units; /* a skeleton unit -> Dwarf_Die */
	GData *parts;
};

struct module {
	struct image *image;
	const char *path;
	uint64_t bias, start, end, code_start, code_end;
	bool is_program;
	GHashTable *locations; /* pc -> struct code_location */
};

struct module_set {
	GArray *modules; /* by address */
	struct unw_addr_space *unwinder;
};

void symbolizer_warn(struct symbolizer *symbolizer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A regular file's descriptor, or -1. Never opens a FIFO or a device. */
int open_regular_file(const char *path);
/* A 64-bit x86 ELF file, or NULL. It outlives fd. */
Elf *elf_from_descriptor(int fd);
Elf *elf_from_path(const char *path);
/* The vdso of this process, which is that of every 64-bit process on this kernel. */
Elf *elf_from_vdso(void);
const char *intern_hex(struct symbolizer *symbolizer, const uint8_t *bytes, size_t size);
struct identity elf_identity(struct symbolizer *symbolizer, Elf *elf);
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

struct image *image_get(struct symbolizer *symbolizer, const struct identity *identity,
			const char *path);
void image_free(void *pointer);
/* Adds each tail of a path: as we see it, as the target does, and under the user's directories. */
void image_add_tails(const struct image *image, const char *path, GPtrArray *paths);
/* Where a copy of the file with this identity is, if one was kept. The caller frees it. */
char *store_path(const char *name);
/* Whether it belongs to the distribution. */
bool path_is_of_system(const char *path);

/* Equal strings have one address. */
static inline const char *image_intern(struct image *image, const char *text)
{
	return g_string_chunk_insert_const(image->symbolizer->strings, text);
}

/* What one file of this library keeps of an image, under a name of its own. NULL until it is set.
 */
static inline void *image_part(struct image *image, const char *name)
{
	return g_datalist_get_data(&image->parts, name);
}

#define image_set_part(image, name, part, release)                                         \
	(g_datalist_set_data_full(&(image)->parts, name, part, (GDestroyNotify)(release)), \
	 image_part(image, name))

/* These return NULL if there is no such file that matches. */
Elf *image_elf(struct image *image);
Elf *image_debug_elf(struct image *image);
Dwarf *image_dwarf(struct image *image);
/* What the file has for this address, and how many bytes of the segment follow; or NULL. */
const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *size, unsigned *flags);

const struct frame_index *image_frame_index(struct image *image);
/* Where the code that one unwind description covers starts, or 0. */
uint64_t image_frame_start(struct image *image, uint64_t address);

/* The main source file of the unit that defines what starts at this address, or NULL. */
const char *image_source_file(struct image *image, enum symbol_kind kind, uint64_t address);

/* The path of a mapping's file, without what /proc adds to it. */
const char *mapping_file_path(struct symbolizer *symbolizer, const struct tracerd_mapping *mapping);
/* Calls visit for each mapping of a live thread. The mapping lasts for the call. */
void for_each_mapping(pid_t tid, void (*visit)(void *context, const struct tracerd_mapping *),
		      void *context);

/* What the dynamic linker puts at this address, if that lies in the same file; else 0. */
uint64_t image_slot_target(struct image *image, uint64_t address);
/* Appends the addresses in the file that this ifunc resolver can return. */
void image_ifunc_targets(struct image *image, uint64_t resolver, uint64_t size, GArray *targets);

void unwinder_free(struct unw_addr_space *unwinder);

/* How many start at or below this address. The items are sorted, and begin with their addresses. */
static inline size_t count_up_to(const GArray *items, uint64_t address)
{
	size_t size = g_array_get_element_size((GArray *)items), low = 0, high = items->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (*(const uint64_t *)(const void *)(items->data + middle * size) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}
