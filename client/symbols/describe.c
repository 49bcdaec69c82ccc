/* Looks at a live process: which file is behind a mapping, and where it was loaded. */
#include "client/symbols/image.h"
#include "common/cleanup.h"
#include "common/escape.h"
#include "common/proc/maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define DELETED_SUFFIX " (deleted)"

void for_each_mapping(pid_t tid, void (*visit)(void *context, const struct tracerd_mapping *),
		      void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);
	g_auto(MapsFile) maps = maps_file_open(open(path, O_RDONLY | O_CLOEXEC));
	struct tracerd_mapping mapping;

	while (maps_file_next(&maps, &mapping) && mapping.path)
		visit(context, &mapping);
}

const char *mapping_file_path(struct symbolizer *symbolizer, const struct tracerd_mapping *mapping)
{
	g_autoptr(GString) path = g_string_new(mapping->path);

	if (g_str_has_suffix(path->str, DELETED_SUFFIX))
		g_string_truncate(path, path->len - strlen(DELETED_SUFFIX));
	/* The one character that the kernel escapes in maps. */
	g_string_replace(path, "\\012", "\n", 0);
	return g_string_chunk_insert_const(symbolizer->strings, path->str);
}

static void copy_path(void *context, const struct tracerd_mapping *mapping)
{
	struct tracerd_mapping *wanted = context;

	if (mapping->start == wanted->start && !wanted->path)
		wanted->path = g_strdup(mapping->path);
}

char *mapped_path(pid_t tid, uint64_t start)
{
	struct tracerd_mapping wanted = {.start = start};

	for_each_mapping(tid, copy_path, &wanted);
	return (char *)wanted.path;
}

static void copy_file_numbers(void *context, const struct tracerd_mapping *mapping)
{
	struct tracerd_mapping *wanted = context;

	if (mapping->start == wanted->start) {
		wanted->device = mapping->device;
		wanted->inode = mapping->inode;
	}
}

static bool is_mapped_file(int fd, const struct tracerd_mapping *mapping)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	if (status.st_dev == mapping->device && status.st_ino == mapping->inode)
		return true;

	/* On btrfs and overlayfs, stat() and maps disagree, so compare maps with maps. */
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct tracerd_mapping ours = {.start = (uintptr_t)page};

	if (page == MAP_FAILED)
		return false;
	for_each_mapping(getpid(), copy_file_numbers, &ours);
	munmap(page, 1);
	return ours.device == mapping->device && ours.inode == mapping->inode;
}

static int open_if_mapped(const char *path, const struct tracerd_mapping *mapping)
{
	AUTO_CLOSE int fd = open_regular_file(path);

	return fd >= 0 && is_mapped_file(fd, mapping) ? g_steal_fd(&fd) : -1;
}

static int open_mapped_file(pid_t tid, const struct tracerd_mapping *mapping, const char *path)
{
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", tid);
	/* Only with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
	g_autofree char *direct = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
						  mapping->start, mapping->end);
	const char *candidates[] = {path, mapping->path, program, direct};
	int fd = -1;

	/* After chroot(), maps puts the target's root before the path that it has within. */
	for (const char *tail = path; tail && fd < 0; tail = strchr(tail + 1, '/')) {
		g_autofree char *in_root = g_strdup_printf("/proc/%d/root%s", tid, tail);

		fd = open_if_mapped(in_root, mapping);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(candidates) && fd < 0; i++)
		fd = open_if_mapped(candidates[i], mapping);
	return fd;
}

static Elf *open_mapped_elf(struct symbolizer *symbolizer, pid_t tid,
			    const struct tracerd_mapping *mapping, const char *path)
{
	if (strcmp(path, VDSO_PATH) == 0)
		return elf_from_vdso();

	AUTO_CLOSE int fd = open_mapped_file(tid, mapping, path);
	/* JIT compilers keep their code in these. */
	bool is_memory = g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/dev/") ||
			 g_str_has_prefix(path, "/SYSV") ||
			 g_str_has_prefix(path, "/anon_hugepage");

	if (fd < 0 && !is_memory)
		symbolizer_warn(symbolizer,
				"%s was deleted or cannot be read, so it gets raw offsets", path);
	return elf_from_descriptor(fd);
}

static struct image *live_image(struct symbolizer *symbolizer, pid_t tid,
				const struct tracerd_mapping *mapping, const char *path)
{
	/* Our own mapping of the file keeps its inode number from being used again. */
	g_autofree char *key =
		g_strdup_printf("%" PRIu64 ":%" PRIu64, mapping->device, mapping->inode);
	struct image *image = g_hash_table_lookup(symbolizer->live_images, key);

	if (image) {
		/* It may have been rewritten in place since. */
		struct identity now = elf_identity(symbolizer, image->elf);

		if (now.build_id == image->identity.build_id && now.hash == image->identity.hash)
			return image;
	}

	g_autoptr(Elf) elf = open_mapped_elf(symbolizer, tid, mapping, path);

	if (!elf)
		return NULL;

	struct identity identity = elf_identity(symbolizer, elf);

	image = image_get(symbolizer, &identity, path);
	if (!image->elf) {
		image->elf = g_steal_pointer(&elf);
		g_hash_table_insert(symbolizer->live_images, g_steal_pointer(&key), image);
	}
	return image;
}

/* Libraries can have an interpreter too, as libc does; only programs have these tags. */
static bool is_program(Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	GElf_Dyn entry;

	if (gelf_getehdr(elf, &header) && header.e_type == ET_EXEC)
		return true;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_DYNAMIC)
			continue;

		Elf_Data *data =
			elf_getdata_rawchunk(elf, segment.p_offset, segment.p_filesz, ELF_T_DYN);

		for (int j = 0; data && gelf_getdyn(data, j, &entry); j++)
			if (entry.d_tag == DT_DEBUG ||
			    (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE)))
				return true;
	}
	return false;
}

/* Fills in the module's addresses. False if the mapping holds no segment that has these flags. */
static bool place_module(Elf *elf, const struct tracerd_mapping *mapping, unsigned flags,
			 struct module *module)
{
	uint64_t mapped_end = mapping->offset + (mapping->end - mapping->start);
	bool found = false;
	GElf_Phdr segment;

	*module = (struct module){.start = UINT64_MAX, .code_start = UINT64_MAX};
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		module->start = MIN(module->start, segment.p_vaddr);
		module->end = MAX(module->end, segment.p_vaddr + segment.p_memsz);
		if (segment.p_flags & PF_X) {
			module->code_start = MIN(module->code_start, segment.p_vaddr);
			module->code_end = MAX(module->code_end, segment.p_vaddr + segment.p_memsz);
		}
		if ((segment.p_flags & flags) != flags || segment.p_offset >= mapped_end ||
		    segment.p_offset + segment.p_filesz <= mapping->offset)
			continue;
		/* Segments can share a page of the file: the one that starts in it is meant. */
		if (!found || (segment.p_offset & PAGE_MASK) == mapping->offset)
			module->bias = mapping->start - mapping->offset + segment.p_offset -
				       segment.p_vaddr;
		found = true;
	}
	return found;
}

static json_t *describe_file(struct symbolizer *symbolizer, pid_t tid,
			     const struct tracerd_mapping *mapping, unsigned flags)
{
	const char *path = mapping_file_path(symbolizer, mapping);
	bool has_file = *path == '/' || strcmp(path, VDSO_PATH) == 0;
	struct image *image = has_file ? live_image(symbolizer, tid, mapping, path) : NULL;
	struct module place;

	if (!image || !place_module(image->elf, mapping, flags, &place))
		return NULL;

	json_int_t bias = (json_int_t)place.bias;

	return json_pack(
		"{so ss* ss* sI sI sI sI sI sb si}", "path", json_text(path), "build_id",
		image->identity.build_id, "xxh128", image->identity.hash, "bias", bias, "start",
		bias + (json_int_t)place.start, "end", bias + (json_int_t)place.end, "code_start",
		bias + (json_int_t)place.code_start, "code_end", bias + (json_int_t)place.code_end,
		"program", is_program(image->elf), "tid", tid);
}

struct module *symbolizer_load(struct symbolizer *symbolizer, const char *path)
{
	g_autofree char *whole_path = g_canonicalize_filename(path, NULL);
	struct stat status;

	if (stat(path, &status) < 0)
		return NULL;

	const struct tracerd_mapping mapping = {.start = UINT32_MAX + UINT64_C(1),
						.end = UINT32_MAX + UINT64_C(2),
						.device = status.st_dev,
						.inode = status.st_ino,
						.path = whole_path};
	g_autoptr(json_t) note = describe_file(symbolizer, getpid(), &mapping, 0);
	g_autofree char *text = note ? json_dumps(note, JSON_COMPACT) : NULL;

	return text ? symbolizer_module(symbolizer, &mapping, text, strlen(text)) : NULL;
}

struct origin_search {
	struct symbolizer *symbolizer;
	pid_t tid;
	const struct tracerd_mapping *code;
	bool is_over;
	json_t *note;
};

/* The first file after the code decides. Its writable data places it beyond doubt. */
static void try_origin(void *context, const struct tracerd_mapping *mapping)
{
	struct origin_search *search = context;

	if (search->is_over || mapping->start < search->code->end || !mapping->inode ||
	    mapping->flags & TRACERD_MAPPING_EXECUTE)
		return;
	search->is_over = !mapping->offset || mapping->flags & TRACERD_MAPPING_WRITE;
	if (!search->is_over || !mapping->offset)
		return;

	g_autoptr(json_t) note = describe_file(search->symbolizer, search->tid, mapping, PF_W);

	if (note && search->code->start < json_count_at(note, "code_end") &&
	    search->code->end > json_count_at(note, "code_start") &&
	    json_object_set_new(note, "moved", json_true()) == 0)
		search->note = g_steal_pointer(&note);
}

/* Servers copy their code onto huge pages at the same address, and so away from its file. */
json_t *symbolizer_describe(struct symbolizer *symbolizer, pid_t tid,
			    const struct tracerd_mapping *mapping)
{
	struct origin_search search = {symbolizer, tid, mapping,
				       .note = describe_file(symbolizer, tid, mapping, PF_X)};

	if (!search.note && !g_str_has_prefix(mapping->path, "/memfd:"))
		for_each_mapping(tid, try_origin, &search);
	return search.note;
}

struct scan {
	struct symbolizer *symbolizer;
	pid_t tid;
	struct module_set *set;
	bool has_loose_code;
};

static void add_live_module(void *context, const struct tracerd_mapping *mapping)
{
	struct scan *scan = context;

	bool is_code = mapping->flags & TRACERD_MAPPING_EXECUTE;
	/* The data of a file that has none of its code mapped, which may have been moved. */
	bool is_orphan = !is_code && scan->has_loose_code && mapping->inode && mapping->offset &&
			 mapping->flags & TRACERD_MAPPING_WRITE;
	g_autoptr(json_t) note =
		is_code || is_orphan
			? describe_file(scan->symbolizer, scan->tid, mapping, is_code ? PF_X : PF_W)
			: NULL;

	if (is_code)
		scan->has_loose_code = !note;
	else if (mapping->inode && (!mapping->offset || is_orphan))
		scan->has_loose_code = false;

	g_autofree char *text = note ? json_dumps(note, JSON_COMPACT) : NULL;

	if (text)
		module_set_add(scan->set,
			       symbolizer_module(scan->symbolizer, mapping, text, strlen(text)));
}

struct module_set *symbolizer_scan(struct symbolizer *symbolizer, pid_t tid)
{
	struct scan scan = {symbolizer, tid, .set = module_set_new()};

	for_each_mapping(tid, add_live_module, &scan);
	return scan.set;
}
