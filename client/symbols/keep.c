/* Keeps copies of the files that were traced, so that a trace has its names after a rebuild. */
#include "client/symbols/split.h"
#include "client/symbols/units.h"
#include "common/cleanup.h"
#include "common/quantity.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/statvfs.h>

#define DEFAULT_LIMIT (UINT64_C(1) << 30)
/* The copies never take the last of a disk: this many times a file's size must be free. */
#define FREE_FACTOR 20

struct kept {
	uint64_t used_at, size;
	char *path;
};

struct keeper {
	uint64_t limit;
	bool has_added;
};

/* Marks it as used. */
static bool is_kept(const char *name)
{
	g_autofree char *path = store_path(name);

	return utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

static void keep_elf(struct keeper *keeper, Elf *elf, const char *name)
{
	g_autofree char *directory = store_path(NULL);
	g_autofree char *path = store_path(name);
	size_t size = 0;
	const char *bytes = elf ? elf_rawfile(elf, &size) : NULL;
	struct statvfs disk;

	if (bytes && size <= keeper->limit / 2 && g_mkdir_with_parents(directory, 0700) == 0 &&
	    statvfs(directory, &disk) == 0 && size <= disk.f_bavail * disk.f_frsize / FREE_FACTOR)
		keeper->has_added |= g_file_set_contents_full(
			path, bytes, size,
			G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600,
			NULL);
}

static void keep_split_units(struct keeper *keeper, struct image *image, Elf *elf)
{
	GElf_Shdr header;
	Dwarf *dwarf = elf_section_named(elf, ".debug_addr", &header) ? image_dwarf(image) : NULL;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	while (next_unit(dwarf, &unit, &die)) {
		g_autofree char *name = NULL;
		AUTO_CLOSE int fd = split_unit_file(image, &die, &name);
		g_autoptr(Elf) split = elf_from_descriptor(fd);

		if (split && !is_kept(name))
			keep_elf(keeper, split, name);
	}
}

static void keep_image(struct keeper *keeper, struct image *image)
{
	const char *name = image->identity.build_id ?: image->identity.hash;
	g_autofree char *debug_name = g_strconcat(name, ".debug", NULL);

	if (!image->elf || *image->path != '/' || path_is_of_system(image->path))
		return;
	if (is_kept(name)) {
		is_kept(debug_name);
		return;
	}
	/* It may have been overwritten in place, as cp does. */
	struct identity now = elf_identity(image->symbolizer, image->elf);

	if (now.build_id != image->identity.build_id || now.hash != image->identity.hash)
		return;
	keep_elf(keeper, image->elf, name);
	keep_elf(keeper, image_debug_elf(image), debug_name);
	keep_split_units(keeper, image, image->debug_elf ?: image->elf);
}

/* Those that were traced longest ago go first. */
static void trim(uint64_t limit)
{
	g_autofree char *path = store_path(NULL);
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct kept));
	uint64_t total = 0;
	struct stat status;

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *file = store_path(name);

		if (lstat(file, &status) == 0 && S_ISREG(status.st_mode))
			g_array_append_val(files,
					   ((struct kept){status.st_mtim.tv_sec * 1000000000 +
								  status.st_mtim.tv_nsec,
							  status.st_size, g_steal_pointer(&file)}));
	}
	RANK_BY(files, struct kept, used_at);
	FOR_EACH (struct kept, file, files) {
		if ((total += file->size) > limit)
			unlink(file->path);
		g_free(file->path);
	}
}

bool symbol_cache_limit(uint64_t *limit, GError **error)
{
	const char *text = g_getenv("TRACERD_SYMBOL_CACHE");

	*limit = DEFAULT_LIMIT;
	if (!text || !*text || parse_size(text, limit, error))
		return true;
	g_prefix_error(error, "TRACERD_SYMBOL_CACHE: ");
	return false;
}

/* Under sudo -E, root's files would land in another user's home. */
static bool owns_cache_directory(void)
{
	g_autofree char *parent = g_path_get_dirname(g_get_user_cache_dir());
	struct stat status;

	return (stat(g_get_user_cache_dir(), &status) == 0 || stat(parent, &status) == 0) &&
	       (status.st_uid == geteuid() || status.st_mode & S_ISVTX);
}

void symbolizer_keep_files(struct symbolizer *symbolizer, uint64_t limit)
{
	g_autoptr(GList) images = g_hash_table_get_values(symbolizer->images);
	struct keeper keeper = {.limit = limit};

	if (!limit || !owns_cache_directory())
		return;
	for (const GList *link = images; link; link = link->next)
		keep_image(&keeper, link->data);
	if (keeper.has_added)
		trim(limit);
}
