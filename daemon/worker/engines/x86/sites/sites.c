#include "daemon/worker/engines/x86/sites/sites.h"

#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>
#include <xxhash.h>

struct site {
	uint64_t pc; /* first, as the key */
	uint32_t mapping;
	uint64_t code_hash;
	void *findings;
	GDestroyNotify free;
};

static void site_free(void *pointer)
{
	struct site *site = pointer;

	site->free(site->findings);
	g_free(site);
}

static DEFINE_PART(GHashTable, sites_of, space, address_table_new(site_free), g_hash_table_unref);

/* To change such code, a program must change its mapping, which then gets a new id. */
static bool is_constant(const struct tracerd_mapping *mapping)
{
	return (mapping->inode || strcmp(mapping->path, "[vdso]") == 0) &&
	       !(mapping->flags & (TRACERD_MAPPING_WRITE | TRACERD_MAPPING_SHARED));
}

/* The daemon opens no file of a user's, so the client reads it. */
static bool read_from_file(const struct thread *thread, const struct tracerd_mapping *mapping,
			   struct code *code)
{
	AUTO_MESSAGE struct bytes_answer *answer =
		LINK_ASK(thread->tracer->job->link, bytes, thread->process->pid, mapping->path,
			 code->start, code->size);

	if (!answer || !answer->bytes.size || answer->bytes.size > code->size)
		return false;
	code->size = answer->bytes.size;
	memcpy(code->bytes, answer->bytes.data, code->size);
	return true;
}

/* By now the code may have been unloaded, and other code put there; or the process has exec'd. */
static bool read_code(struct perf_buffer *buffer, const struct tracerd_mapping *mapping,
		      uint64_t pc, struct code *code)
{
	const struct space *space = buffer->thread->space;

	code->start = pc - MIN(pc - mapping->start, CODE_BEFORE);
	code->size = MIN(pc + CODE_AFTER, mapping->end) - code->start;
	code->mapping = mapping->id;
	code->is_constant = is_constant(mapping);
	if (space_read(space, code->start, code->bytes, code->size) == code->size &&
	    !collector_will_remap(buffer->collector, space, code->start, code->start + code->size))
		return true;
	return is_constant(mapping) && read_from_file(buffer->thread, mapping, code);
}

void *sites_find(const struct site_type *type, struct perf_buffer *buffer, uint64_t pc)
{
	GHashTable *sites = sites_of(buffer->thread->space);
	const struct region *region = maps_find_code(buffer->thread, pc);
	struct site *site = g_hash_table_lookup(sites, &pc);
	struct code code;

	if (!region)
		return NULL;

	bool is_same_mapping = site && site->mapping == region->mapping.id;

	if (is_same_mapping && is_constant(&region->mapping))
		return site->findings;
	if (!read_code(buffer, &region->mapping, pc, &code))
		return NULL;

	uint64_t hash = XXH3_64bits(code.bytes, code.size);

	if (is_same_mapping && site->code_hash == hash)
		return site->findings;
	site = g_new(struct site, 1);
	*site = (struct site){pc, code.mapping, hash,
			      type->analyse(buffer->thread->tracer->job->writer, &code, pc),
			      type->free};
	g_hash_table_add(sites, site);
	return site->findings;
}
