#include "daemon/worker/observers/modules.h"

#include "daemon/worker/observers/observers.h"
#include "daemon/worker/ptrace/calls/sleepers.h"

#include <string.h>

/* Keeps a question well under the limit on a message, even if every path byte is escaped. */
#define QUESTION_PATH_BYTES 4096
#define QUESTION_MAPPINGS 64
#define MOST_CODE_PIECES 4

static DEFINE_PART(GHashTable, function_entries_of, space, address_table_new(g_free),
		   g_hash_table_unref);
/* pc -> the word of a union hook */
static DEFINE_PART(GHashTable, hooks_of, space, address_table_new(g_free), g_hash_table_unref);

bool space_is_function_entry(const struct space *space, uint64_t pc)
{
	return space->tracer->job->request->function &&
	       g_hash_table_contains(function_entries_of(space), &pc);
}

union hook space_hook_at(const struct space *space, uint64_t pc)
{
	const struct request *request = space->tracer->job->request;
	bool has_hooks = request->allocations || request->census;

	return (union hook){.word = has_hooks ? (uintptr_t)g_hash_table_lookup(hooks_of(space), &pc)
					      : 0};
}

static gboolean is_module(const void *region, G_GNUC_UNUSED const void *unused)
{
	const struct tracerd_mapping *mapping = &((const struct region *)region)->mapping;

	return mapping->flags & TRACERD_MAPPING_EXECUTE && mapping->path[0];
}

/* Anonymous code just below the later part of a file may be that file's, on huge pages. */
static bool may_be_moved_code(const struct space *space, const struct region *region)
{
	if (!(region->mapping.flags & TRACERD_MAPPING_EXECUTE))
		return false;
	for (unsigned i = 0; region && !region->mapping.inode && i < MOST_CODE_PIECES; i++)
		region = maps_next(&space->maps, region->mapping.end);
	return region && region->mapping.offset && !region->ours &&
	       !(region->mapping.flags & TRACERD_MAPPING_SHARED);
}

bool regions_have_module(const GPtrArray *regions)
{
	return g_ptr_array_find_with_equal_func((GPtrArray *)regions, NULL, is_module, NULL);
}

static void take_function_entries(struct space *space, const GArray *entries)
{
	for (size_t i = 0; i < entries->len; i++)
		g_hash_table_add(function_entries_of(space),
				 g_memdup2(&g_array_index(entries, uint64_t, i), sizeof(uint64_t)));
}

static void take_hooks(struct space *space, const GArray *hooks)
{
	for (size_t i = 0; i < hooks->len; i++) {
		const struct placed_hook *found = &g_array_index(hooks, struct placed_hook, i);
		union hook hook = {.word = found->word};
		bool is_wanted = space->tracer->job->request->allocations;

		if (is_wanted || hook.kind == HOOK_ALLOCATOR)
			g_hash_table_insert(hooks_of(space),
					    g_memdup2(&found->pc, sizeof(found->pc)),
					    GSIZE_TO_POINTER(hook.word));
		if (is_wanted && hook_is_allocator(hook))
			link_set_footer(space->tracer->job->link, "allocator_found", json_true());
	}
}

static void forget(const struct notice *n)
{
	remove_addresses(function_entries_of(n->thread->space), n->start, n->end);
	remove_addresses(hooks_of(n->thread->space), n->start, n->end);
}

static void announce(const struct notice *n)
{
	struct thread *thread = n->thread;

	for (unsigned next = 0; next < n->regions->len;) {
		g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct tracerd_mapping));

		for (size_t bytes = 0; next < n->regions->len && bytes < QUESTION_PATH_BYTES &&
				       list->len < QUESTION_MAPPINGS;
		     next++) {
			const struct region *region = n->regions->pdata[next];

			if (is_module(region, NULL) || may_be_moved_code(thread->space, region)) {
				g_array_append_val(list, region->mapping);
				bytes += strlen(region->mapping.path);
			}
		}
		if (!list->len)
			return;

		AUTO_MESSAGE struct code_answer *answer = LINK_ASK(
			thread->tracer->job->link, code, thread->process->pid, thread->tid, list);

		if (!answer)
			continue;
		take_function_entries(thread->space, answer->functions);
		if (answer->uses_ptrace)
			space_follow_calls(thread->space, FOR_DEBUGGERS, true);
		take_hooks(thread->space, answer->hooks);
	}
}

const struct observer modules_observer = {.on[ON_MAP] = announce, .on[ON_UNMAP] = forget};
