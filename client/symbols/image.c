/* Finds the files of an image again, and takes only those whose identity matches. */
#include "client/symbols/image.h"

#include "client/symbols/sections.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct image *image_get(struct symbolizer *symbolizer, const struct identity *identity,
			const char *path)
{
	const char *key = identity->build_id ?: identity->hash;
	struct image *image = g_hash_table_lookup(symbolizer->images, key);

	if (!image) {
		image = g_new(struct image, 1);
		*image = (struct image){.symbolizer = symbolizer,
					.identity = *identity,
					.path = path,
					.buffers = g_ptr_array_new_with_free_func(g_free),
					.split_units =
						g_hash_table_new_full(NULL, NULL, NULL, g_free)};
		g_hash_table_insert(symbolizer->images, (char *)key, image);
	}
	return image;
}

void image_free(void *pointer)
{
	struct image *image = pointer;

	g_datalist_clear(&image->parts);
	g_hash_table_unref(image->split_units);
	g_clear_pointer(&image->frame_index.entries, g_array_unref);
	dwarf_end(image->dwarf);
	dwarf_end(image->shared_dwarf);
	elf_end(image->shared_elf);
	elf_end(image->debug_elf);
	elf_end(image->mini_elf);
	elf_end(image->elf);
	g_ptr_array_unref(image->buffers);
	g_free(image);
}

char *store_path(const char *name)
{
	return g_build_filename(g_get_user_cache_dir(), "tracerd", name, NULL);
}

bool path_is_of_system(const char *path)
{
	static const char *const prefixes[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib/",
					       "/lib64/",  "/bin/",	"/sbin/",     NULL};

	return has_any_prefix(path, prefixes);
}

char **symbol_directories(void)
{
	return g_strsplit(g_getenv("TRACERD_SYMBOL_PATH") ?: "", ":", -1);
}

/* Adds a path as we see it, as the target does, and under each root that the user gave. Takes path.
 */
static void add_views(GPtrArray *paths, const struct image *image, char *path)
{
	g_auto(GStrv) roots = symbol_directories();

	g_ptr_array_add(paths, path);
	g_ptr_array_add(paths, g_strdup_printf("/proc/%d/root%s", image->pid, path));
	for (char **root = roots; *root; root++)
		g_ptr_array_add(paths, g_build_filename(*root, path, NULL));
}

/* The last tail is the name, and one is the path within any chroot. */
void image_add_tails(const struct image *image, const char *path, GPtrArray *paths)
{
	for (const char *tail = path; tail && *tail; tail = strchr(tail + 1, '/'))
		add_views(paths, image, g_strdup(tail));
}

static GPtrArray *file_candidates(const struct image *image)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	image_add_tails(image, image->path, paths);
	g_ptr_array_add(paths, store_path(image->identity.build_id ?: image->identity.hash));
	g_ptr_array_add(paths, g_strdup_printf("/proc/%d/exe", image->pid));
	g_ptr_array_add(paths,
			g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, image->pid,
					image->mapping_start, image->mapping_end));
	return paths;
}

static char *build_id_path(const char *directory, const char *build_id)
{
	return g_strdup_printf("%s/.build-id/%.2s/%s.debug", directory, build_id,
			       build_id + MIN(strlen(build_id), 2));
}

/* build_id and link, a name from .gnu_debuglink or .gnu_debugaltlink, may be NULL. */
static GPtrArray *debug_candidates(const struct image *image, const char *build_id,
				   const char *link)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) directories = symbol_directories();
	g_autofree char *home = g_path_get_dirname(image->path);

	if (build_id)
		add_views(paths, image, build_id_path(SYSTEM_DEBUG_DIRECTORY, build_id));
	for (char **directory = directories; *directory; directory++) {
		if (build_id)
			g_ptr_array_add(paths, build_id_path(*directory, build_id));
		if (link)
			g_ptr_array_add(paths, g_build_filename(*directory, link, NULL));
	}
	if (link) {
		add_views(paths, image, g_canonicalize_filename(link, *home == '/' ? home : "/"));
		add_views(paths, image, g_build_filename(home, ".debug", link, NULL));
		add_views(paths, image, g_build_filename(SYSTEM_DEBUG_DIRECTORY, home, link, NULL));
	}
	return paths;
}

/* Takes elf, and returns it if it matches. */
static Elf *if_identical(struct image *image, Elf *elf, const struct identity *wanted)
{
	struct identity found = elf ? elf_identity(image->symbolizer, elf) : (struct identity){0};

	/* The strings are interned. */
	if (found.build_id == wanted->build_id && found.hash == wanted->hash)
		return elf;
	elf_end(elf);
	return NULL;
}

/* Takes paths. */
static Elf *find_identical(struct image *image, GPtrArray *paths, const struct identity *wanted)
{
	Elf *elf = NULL;

	for (unsigned i = 0; i < paths->len && !elf; i++)
		elf = if_identical(image, elf_from_path(paths->pdata[i]), wanted);
	g_ptr_array_unref(paths);
	return elf;
}

/* Takes paths. */
static Elf *find_by_checksum(GPtrArray *paths, uint32_t checksum)
{
	Elf *found = NULL;

	for (unsigned i = 0; i < paths->len && !found; i++) {
		g_autoptr(Elf) elf = elf_from_path(paths->pdata[i]);
		size_t size = 0;
		const char *bytes = elf ? elf_rawfile(elf, &size) : NULL;

		if (bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum)
			found = g_steal_pointer(&elf);
	}
	g_ptr_array_unref(paths);
	return found;
}

static void warn_of_absence(const struct image *image)
{
	bool exists = g_file_test(image->path, G_FILE_TEST_EXISTS);
	const char *problem = !exists			      ? "is missing"
			      : access(image->path, R_OK) < 0 ? "cannot be read"
							      : "is not the file that was traced";

	symbolizer_warn(
		image->symbolizer,
		"%s %s, so it gets raw offsets; put the original (%s %s) in a directory of "
		"TRACERD_SYMBOL_PATH, or list there the root of the container that it ran in",
		image->path, problem, image->identity.build_id ? "build id" : "XXH128",
		image->identity.build_id ?: image->identity.hash);
}

static void find_debug_file(struct image *image)
{
	const char *build_id = image->identity.build_id;
	GElf_Word checksum = 0;
	GElf_Shdr header;

	if (image->searched_debug || elf_section_named(image->elf, ".debug_info", &header))
		return;
	image->searched_debug = true;

	const char *link = image->elf ? dwelf_elf_gnu_debuglink(image->elf, &checksum) : NULL;
	GPtrArray *paths = debug_candidates(image, build_id, link);
	g_autofree char *kept = g_strconcat(build_id ?: image->identity.hash, ".debug", NULL);

	g_ptr_array_add(paths, store_path(kept));
	image->debug_elf = build_id ? find_identical(image, paths, &image->identity)
				    : find_by_checksum(paths, checksum);
}

Elf *image_elf(struct image *image)
{
	if (image->elf || image->searched)
		return image->elf;
	image->searched = true;

	bool is_vdso = strcmp(image->path, VDSO_PATH) == 0;

	image->elf = is_vdso ? if_identical(image, elf_from_vdso(), &image->identity)
			     : find_identical(image, file_candidates(image), &image->identity);
	if (!image->elf && !is_vdso) {
		find_debug_file(image);
		if (!image->debug_elf)
			warn_of_absence(image);
	}
	return image->elf;
}

Elf *image_debug_elf(struct image *image)
{
	image_elf(image);
	find_debug_file(image);
	return image->debug_elf;
}

/* dwz moves what several files have in common to one more. libdw would open that unchecked. */
static bool attach_shared_dwarf(struct image *image)
{
	const char *link;
	const void *bytes;
	ssize_t length = dwelf_dwarf_gnu_debugaltlink(image->dwarf, &link, &bytes);

	if (length <= 0)
		return length == 0;

	struct identity wanted = {.build_id = intern_hex(image->symbolizer, bytes, length)};

	image->shared_elf =
		find_identical(image, debug_candidates(image, wanted.build_id, link), &wanted);
	image->shared_dwarf = dwarf_from_elf(image, image->shared_elf);
	dwarf_setalt(image->dwarf, image->shared_dwarf);
	return image->shared_dwarf != NULL;
}

Dwarf *image_dwarf(struct image *image)
{
	if (image->searched_dwarf)
		return image->dwarf;
	image->searched_dwarf = true;

	Elf *elf = image_debug_elf(image) ?: image->elf;

	image->dwarf = dwarf_from_elf(image, elf);
	if (image->dwarf && !attach_shared_dwarf(image))
		g_clear_pointer(&image->dwarf, dwarf_end);
	return image->dwarf;
}

const uint8_t *image_bytes(struct image *image, uint64_t address, size_t *size, unsigned *flags)
{
	Elf *elf = image_elf(image);
	size_t file_size = 0;
	const uint8_t *file = elf ? (const uint8_t *)elf_rawfile(elf, &file_size) : NULL;
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
		uint64_t within = address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || within >= segment.p_filesz ||
		    segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset)
			continue;
		*size = segment.p_filesz - within;
		*flags = segment.p_flags;
		return file + segment.p_offset + within;
	}
	return NULL;
}
