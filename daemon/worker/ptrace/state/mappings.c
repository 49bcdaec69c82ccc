#include "daemon/worker/ptrace/state/mappings.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <fcntl.h>
#include <string.h>

struct region *maps_find_code(struct thread *thread, uint64_t address)
{
	if (!maps_find_executable(&thread->space->maps, address))
		maps_refresh(thread, address, address + 1);
	return maps_find_executable(&thread->space->maps, address);
}

/* inode -> EXECUTE if it has had a private view with that flag, and WRITE for a shared one */
static DEFINE_PART(GHashTable, file_uses_of, space, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);

static unsigned file_uses(const struct space *space, uint64_t inode)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(file_uses_of(space), GSIZE_TO_POINTER(inode)));
}

bool space_shares_file(const struct space *space, uint64_t inode)
{
	return file_uses(space, inode) & TRACERD_MAPPING_WRITE;
}

void maps_forget_code(struct space *space, uint64_t start, uint64_t end)
{
	FOR_EACH_REGION (region, &space->maps, start, end) {
		if (region->has_code && space->driver->code_changed) {
			space->driver->code_changed(space, start, end);
			return;
		}
	}
}

static void carve(struct thread *thread, uint64_t start, uint64_t end, bool is_replaced)
{
	maps_forget_code(thread->space, start, end);
	NOTIFY(thread, ON_UNMAP, .start = start, .end = end, .is_replaced = is_replaced,
	       .was_told = maps_carve(&thread->space->maps, start, end));
}

void maps_announce(struct thread *thread, uint64_t start, uint64_t end)
{
	g_autoptr(GPtrArray) regions = g_ptr_array_new();

	if (!thread->started)
		return;
	FOR_EACH_REGION (region, &thread->space->maps, start, end) {
		if (!region->announced && !region->ours)
			g_ptr_array_add(regions, region);
		region->announced = !region->ours;
	}
	NOTIFY(thread, ON_MAP, .regions = regions);
}

static void note_file_use(struct space *space, const struct tracerd_mapping *mapping)
{
	unsigned before = file_uses(space, mapping->inode);
	unsigned now = before | (mapping->flags & TRACERD_MAPPING_SHARED
					 ? mapping->flags & TRACERD_MAPPING_WRITE
					 : mapping->flags & TRACERD_MAPPING_EXECUTE);

	if (!mapping->inode || now == before)
		return;
	g_hash_table_insert(file_uses_of(space), GSIZE_TO_POINTER(mapping->inode),
			    GUINT_TO_POINTER(now));
	if (before == TRACERD_MAPPING_EXECUTE)
		maps_forget_code(space, 0, USER_ADDRESS_END);
}

static void replace(struct thread *thread, const struct tracerd_mapping *mapping)
{
	struct space *space = thread->space;
	struct region region = {
		.mapping = *mapping,
		.ours = g_str_has_prefix(mapping->path, "/memfd:" OWN_MAPPING_NAME),
	};

	region.mapping.id = 0;
	note_file_use(space, mapping);
	carve(thread, mapping->start, mapping->end, true);
	maps_insert(&space->maps, &region, mapping->start, mapping->end);
	if (strcmp(mapping->path, "[heap]") == 0)
		space->maps.heap_end = MAX(space->maps.heap_end, mapping->end);
	if (strcmp(mapping->path, "[vdso]") == 0)
		space->maps.vdso = mapping->start;
}

void maps_add(struct thread *thread, const struct tracerd_mapping *mapping)
{
	replace(thread, mapping);
	maps_announce(thread, mapping->start, mapping->end);
}

void maps_remove(struct thread *thread, uint64_t start, uint64_t end)
{
	if (start < end)
		carve(thread, start, end, false);
}

void maps_protect(struct thread *thread, uint64_t start, uint64_t end, uint32_t flags)
{
	struct region *region;

	for (uint64_t at = start; at < end && (region = maps_next(&thread->space->maps, at)) &&
				  region->mapping.start < end;) {
		struct tracerd_mapping part = region->mapping;
		g_autofree char *path = g_strdup(part.path);

		part.path = path;
		part.start = MAX(part.start, at);
		part.end = MIN(part.end, end);
		part.flags = flags | (part.flags & TRACERD_MAPPING_SHARED);
		if (part.inode)
			part.offset += part.start - region->mapping.start;
		if (part.flags != region->mapping.flags)
			replace(thread, &part);
		at = part.end;
	}
	maps_announce(thread, start, end);
}

static bool describes_same(const struct tracerd_mapping *a, const struct tracerd_mapping *b)
{
	if (a->flags != b->flags || a->inode != b->inode)
		return false;
	/* A file's path changes when it is deleted, and its mapping stays what it was. */
	return a->inode ? a->start - a->offset == b->start - b->offset
			: strcmp(a->path, b->path) == 0;
}

/* The kernel merges neighbours, so one of its lines may be several of our regions. */
static bool is_known(const struct maps *maps, const struct tracerd_mapping *line)
{
	for (uint64_t at = line->start; at < line->end;) {
		const struct region *region = maps_find(maps, at);

		if (!region || !describes_same(&region->mapping, line))
			return false;
		at = region->mapping.end;
	}
	return true;
}

void maps_add_merged(struct thread *thread, const struct tracerd_mapping *mapping)
{
	const struct maps *maps = &thread->space->maps;
	struct tracerd_mapping part = *mapping;
	const struct region *region;

	while (part.start < part.end && (region = maps_find(maps, part.start)) &&
	       describes_same(&region->mapping, mapping))
		part.start = region->mapping.end;
	while (part.start < part.end && (region = maps_find(maps, part.end - 1)) &&
	       describes_same(&region->mapping, mapping))
		part.end = region->mapping.start;
	if (part.inode)
		part.offset += part.start - mapping->start;
	if (part.start < part.end)
		maps_add(thread, &part);
}

void maps_refresh(struct thread *thread, uint64_t start, uint64_t end)
{
	/* The process's own maps file is empty once its leader has exited. */
	g_auto(MapsFile) file = maps_file_open(procfs_open_descriptor(thread, "maps", O_RDONLY));
	uint64_t covered = start, first = start;
	bool any = false;
	struct tracerd_mapping line;

	while (maps_file_next(&file, &line) && line.path) {
		any = true;
		if (line.start >= end)
			break;
		if (line.end <= start)
			continue;
		maps_remove(thread, covered, line.start);
		if (!is_known(&thread->space->maps, &line))
			replace(thread, &line);
		first = MIN(first, line.start);
		covered = line.end;
	}
	if (any)
		maps_remove(thread, covered, end);
	maps_announce(thread, first, MAX(covered, end));
}

void space_look_into(struct thread *thread)
{
	struct space *space = thread->space;

	if (space->memory >= 0)
		return;
	/* The descriptor stays with the address space, whatever becomes of this thread. */
	space->memory = procfs_open_descriptor(thread, "mem", O_RDWR);
	maps_refresh(thread, 0, USER_ADDRESS_END);
}

/* The last that was needed: opening one costs more than translating an instruction. */
struct pagemap {
	uint32_t space;
	int fd;
};

static void pagemap_free(struct pagemap *pagemap)
{
	close_fd(&pagemap->fd);
	g_free(pagemap);
}

static DEFINE_PART(struct pagemap, pagemap_of, tracer, PART_FROM(struct pagemap, .fd = -1),
		   pagemap_free);

static int pagemap_descriptor(const struct thread *thread)
{
	struct pagemap *pagemap = pagemap_of(thread->tracer);

	if (pagemap->fd < 0 || pagemap->space != thread->space->id) {
		close_fd(&pagemap->fd);
		*pagemap = (struct pagemap){thread->space->id,
					    procfs_open_descriptor(thread, "pagemap", O_RDONLY)};
	}
	return pagemap->fd;
}

bool space_is_untouched(const struct thread *thread, uint64_t address)
{
	const uint64_t present_or_swapped = UINT64_C(3) << 62;
	const struct region *region = maps_find(&thread->space->maps, address);
	uint64_t entry = 0;

	if (!region || region->mapping.inode)
		return false;
	return pread(pagemap_descriptor(thread), &entry, sizeof(entry),
		     (off_t)(address / PAGE_BYTES * sizeof(entry))) > 0 &&
	       !(entry & present_or_swapped);
}
