#include "daemon/target/modules.h"

#include "common/cleanup.h"
#include "daemon/target/spaces.h"
#include "daemon/target/tracer.h"

#include <string.h>

/* Keeps a question well under the limit on a message, even if every path byte is escaped. */
#define QUESTION_PATH_BYTES 4096
#define QUESTION_MAPPINGS 64

static void take_function_entries(struct space *space, const GArray *entries)
{
	for (size_t i = 0; i < entries->len; i++)
		g_hash_table_add(space->function_entries,
				 g_memdup2(&g_array_index(entries, uint64_t, i), sizeof(uint64_t)));
}

static void take_hooks(struct space *space, const GArray *hooks)
{
	for (size_t i = 0; i < hooks->len; i++) {
		const struct allocator_hook *found =
			&g_array_index(hooks, struct allocator_hook, i);
		union hook hook = {
			.arguments = {found->size, found->count, found->released, found->out},
			.family = found->family,
			.flags = found->flags,
			.exists = true,
			.measures = found->measures};

		g_hash_table_insert(space->hooks, g_memdup2(&found->pc, sizeof(found->pc)),
				    GSIZE_TO_POINTER(hook.word));
	}
	if (hooks->len)
		link_set_footer(space->tracer->job->link, "allocator_found", json_true());
}

void modules_forget(struct space *space, uint64_t start, uint64_t end)
{
	remove_addresses(space->function_entries, start, end);
	remove_addresses(space->hooks, start, end);
}

void modules_announce(struct thread *thread, const GPtrArray *mappings)
{
	for (unsigned next = 0; next < mappings->len;) {
		g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct tracerd_mapping));

		for (size_t bytes = 0; next < mappings->len && bytes < QUESTION_PATH_BYTES &&
				       list->len < QUESTION_MAPPINGS;
		     next++) {
			const struct tracerd_mapping *mapping = mappings->pdata[next];

			g_array_append_vals(list, mapping, 1);
			bytes += strlen(mapping->path);
		}

		AUTO_MESSAGE struct code_answer *answer = LINK_ASK(
			thread->tracer->job->link, code, thread->process->pid, thread->tid, list);

		if (!answer)
			continue;
		take_function_entries(thread->space, answer->functions);
		if (answer->uses_ptrace)
			space_follow_calls(thread->space, FOR_DEBUGGERS, true);
		if (thread->tracer->allocations)
			take_hooks(thread->space, answer->allocators);
	}
}
