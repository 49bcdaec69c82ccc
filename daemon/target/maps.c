#include "daemon/target/maps.h"

#include "common/cleanup.h"
#include "daemon/target/modules.h"
#include "daemon/target/procfs.h"
#include "daemon/target/tracer.h"

#include <string.h>

static int compare_starts(const void *left, const void *right, void *unused)
{
	(void)unused;
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void region_free(void *pointer)
{
	struct region *region = pointer;

	g_ref_string_release((char *)region->mapping.path);
	g_free(region);
}

void maps_init(struct maps *maps)
{
	*maps = (struct maps){.regions = g_tree_new_full(compare_starts, NULL, NULL, region_free),
			      .file_uses = g_hash_table_new(NULL, NULL)};
}

void maps_clear(struct maps *maps)
{
	g_clear_pointer(&maps->regions, g_tree_unref);
	g_clear_pointer(&maps->file_uses, g_hash_table_unref);
}

/* NULL stands for the end of the tree. */
static GTreeNode *node_before(const struct maps *maps, GTreeNode *node)
{
	return node ? g_tree_node_previous(node) : g_tree_node_last(maps->regions);
}

struct region *maps_next(const struct maps *maps, uint64_t address)
{
	GTreeNode *after = g_tree_upper_bound(maps->regions, &address);
	GTreeNode *before = node_before(maps, after);

	if (before && ((struct region *)g_tree_node_value(before))->mapping.end > address)
		return g_tree_node_value(before);
	return after ? g_tree_node_value(after) : NULL;
}

struct region *maps_previous(const struct maps *maps, uint64_t address)
{
	GTreeNode *before = node_before(maps, g_tree_upper_bound(maps->regions, &address));

	return before ? g_tree_node_value(before) : NULL;
}

struct region *maps_find(const struct maps *maps, uint64_t address)
{
	struct region *region = maps_next(maps, address);

	return region && region->mapping.start <= address ? region : NULL;
}

struct region *maps_find_executable(const struct maps *maps, uint64_t address)
{
	struct region *region = maps_find(maps, address);

	return region && region->mapping.flags & TRACERD_MAPPING_EXECUTE ? region : NULL;
}

struct region *maps_find_code(struct thread *thread, uint64_t address)
{
	if (!maps_find_executable(&thread->space->maps, address))
		maps_refresh(thread, address, address + 1);
	return maps_find_executable(&thread->space->maps, address);
}

static unsigned file_uses(const struct maps *maps, uint64_t inode)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(maps->file_uses, GSIZE_TO_POINTER(inode)));
}

bool maps_share_file(const struct maps *maps, uint64_t inode)
{
	return file_uses(maps, inode) & TRACERD_MAPPING_WRITE;
}

bool maps_is_in_vdso(const struct maps *maps, uint64_t address)
{
	const struct region *region = maps_find(maps, address);

	return region && region->mapping.start == maps->vdso;
}

/* Inserts the part of a region from start to end. */
static struct region *insert_part(struct maps *maps, const struct region *whole, uint64_t start,
				  uint64_t end)
{
	struct region *part = g_memdup2(whole, sizeof(*whole));

	part->mapping.path = g_ref_string_new_intern(whole->mapping.path);
	part->mapping.start = start;
	part->mapping.end = end;
	if (whole->mapping.inode)
		part->mapping.offset += start - whole->mapping.start;
	g_tree_insert(maps->regions, &part->mapping.start, part);
	return part;
}

void maps_forget_code(struct space *space, uint64_t start, uint64_t end)
{
	for (struct region *region = maps_next(&space->maps, start);
	     region && region->mapping.start < end;
	     region = maps_next(&space->maps, region->mapping.end)) {
		if (region->has_code && space->ops->code_changed) {
			space->ops->code_changed(space, start, end);
			return;
		}
	}
}

/* Returns whether the trace knew of anything there. */
static bool carve(struct space *space, uint64_t start, uint64_t end)
{
	struct maps *maps = &space->maps;
	struct region *region;
	bool announced = false;

	maps_forget_code(space, start, end);
	modules_forget(space, start, end);
	while ((region = maps_next(maps, start)) && region->mapping.start < end) {
		announced |= region->announced;
		g_tree_steal(maps->regions, &region->mapping.start);
		if (region->mapping.start < start)
			insert_part(maps, region, region->mapping.start, start);
		if (region->mapping.end > end)
			insert_part(maps, region, end, region->mapping.end);
		region_free(region);
	}
	return announced;
}

void maps_announce(struct thread *thread, uint64_t start, uint64_t end)
{
	const struct maps *maps = &thread->space->maps;
	g_autoptr(GPtrArray) modules = g_ptr_array_new();

	if (!thread->started)
		return;
	for (struct region *region = maps_next(maps, start); region && region->mapping.start < end;
	     region = maps_next(maps, region->mapping.end)) {
		struct tracerd_mapping *mapping = &region->mapping;

		if (region->announced || region->ours)
			continue;
		region->announced = true;
		mapping->id = writer_define_mapping(thread->tracer->job->writer, mapping);
		STREAM_EVENT(thread->recorder.stream, TRACERD_MAP, mapping->id);
		if (mapping->flags & TRACERD_MAPPING_EXECUTE && mapping->path[0])
			g_ptr_array_add(modules, mapping);
	}
	modules_announce(thread, modules);
	if (modules->len)
		watches_note_code(thread);
}

static void note_file_use(struct space *space, const struct tracerd_mapping *mapping)
{
	unsigned before = file_uses(&space->maps, mapping->inode);
	unsigned now = before | (mapping->flags & TRACERD_MAPPING_SHARED
					 ? mapping->flags & TRACERD_MAPPING_WRITE
					 : mapping->flags & TRACERD_MAPPING_EXECUTE);

	if (!mapping->inode || now == before)
		return;
	g_hash_table_insert(space->maps.file_uses, GSIZE_TO_POINTER(mapping->inode),
			    GUINT_TO_POINTER(now));
	if (before == TRACERD_MAPPING_EXECUTE)
		maps_forget_code(space, 0, USER_ADDRESS_END);
}

static void replace(struct space *space, const struct tracerd_mapping *mapping)
{
	struct region region = {
		.mapping = *mapping,
		.ours = g_str_has_prefix(mapping->path, "/memfd:" OWN_MAPPING_NAME),
	};

	region.mapping.id = 0;
	note_file_use(space, mapping);
	carve(space, mapping->start, mapping->end);
	insert_part(&space->maps, &region, mapping->start, mapping->end);
	if (strcmp(mapping->path, "[heap]") == 0)
		space->maps.heap_end = MAX(space->maps.heap_end, mapping->end);
	if (strcmp(mapping->path, "[vdso]") == 0)
		space->maps.vdso = mapping->start;
}

void maps_add(struct thread *thread, const struct tracerd_mapping *mapping)
{
	replace(thread->space, mapping);
	maps_announce(thread, mapping->start, mapping->end);
}

void maps_remove(struct thread *thread, uint64_t start, uint64_t end)
{
	if (start < end)
		watches_note_unmap(&thread->space->watches, start, end);
	if (start < end && carve(thread->space, start, end) && thread->started)
		STREAM_EVENT(thread->recorder.stream, TRACERD_UNMAP, start, end - start);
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
			replace(thread->space, &part);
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
	g_autoptr(FILE) file = procfs_open(thread, "maps");
	g_autofree char *text = NULL;
	size_t capacity = 0;
	uint64_t covered = start, first = start;
	bool any = false;
	struct tracerd_mapping line;

	while (file && getline(&text, &capacity, file) > 0 && procfs_parse_mapping(text, &line)) {
		any = true;
		if (line.start >= end)
			break;
		if (line.end <= start)
			continue;
		maps_remove(thread, covered, line.start);
		if (!is_known(&thread->space->maps, &line))
			replace(thread->space, &line);
		first = MIN(first, line.start);
		covered = line.end;
	}
	if (any)
		maps_remove(thread, covered, end);
	maps_announce(thread, first, MAX(covered, end));
}

static gboolean is_within(void *pc, void *unused, void *bounds)
{
	(void)unused;
	return *(uint64_t *)pc >= ((uint64_t *)bounds)[0] &&
	       *(uint64_t *)pc < ((uint64_t *)bounds)[1];
}

void remove_addresses(GHashTable *table, uint64_t start, uint64_t end)
{
	g_hash_table_foreach_remove(table, is_within, (uint64_t[]){start, end});
}
