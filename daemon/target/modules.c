#include "daemon/target/modules.h"

#include "common/cleanup.h"
#include "daemon/target/spaces.h"
#include "daemon/target/tracer.h"

#include <string.h>

/* Keeps a question well under the limit on a message, even if every path byte is escaped. */
#define QUESTION_PATH_BYTES 4096
#define QUESTION_MAPPINGS 64

static json_t *describe(const struct tracerd_mapping *mapping)
{
	g_autofree char *path = g_utf8_make_valid(mapping->path, -1);

	return json_pack("{sIsIsIsIsIsIss}", "id", (json_int_t)mapping->id, "start",
			 (json_int_t)mapping->start, "end", (json_int_t)mapping->end, "offset",
			 (json_int_t)mapping->offset, "device", (json_int_t)mapping->device,
			 "inode", (json_int_t)mapping->inode, "path", path);
}

static void take_function_entries(struct space *space, const json_t *entries)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		uint64_t pc = json_integer_value(json_array_get(entries, i));

		g_hash_table_add(space->function_entries, g_memdup2(&pc, sizeof(pc)));
	}
}

/* Each is [pc, family, flags, the argument for each role, and whether it measures]. */
static void take_hooks(struct space *space, const json_t *hooks)
{
	for (size_t i = 0; i < json_array_size(hooks); i++) {
		const json_t *fields = json_array_get(hooks, i);
		uint64_t pc = json_integer_value(json_array_get(fields, 0));
		union hook hook = {.word = 0};

		hook.exists = true;
		hook.family = json_integer_value(json_array_get(fields, 1));
		hook.flags = json_integer_value(json_array_get(fields, 2));
		for (enum hook_role role = 0; role < HOOK_ROLES; role++)
			hook.arguments[role] = json_integer_value(json_array_get(fields, 3 + role));
		hook.measures = json_integer_value(json_array_get(fields, 3 + HOOK_ROLES));
		g_hash_table_insert(space->hooks, g_memdup2(&pc, sizeof(pc)),
				    GSIZE_TO_POINTER(hook.word));
	}
	if (json_array_size(hooks))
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
		json_t *list = json_array();

		for (size_t bytes = 0; next < mappings->len && bytes < QUESTION_PATH_BYTES &&
				       json_array_size(list) < QUESTION_MAPPINGS;
		     next++) {
			const struct tracerd_mapping *mapping = mappings->pdata[next];

			json_array_append_new(list, describe(mapping));
			bytes += strlen(mapping->path);
		}

		g_autoptr(json_t) answer =
			link_ask(thread->tracer->job->link, "code",
				 json_pack("{sisiso}", "pid", thread->process->pid, "tid",
					   thread->tid, "mappings", list));

		take_function_entries(thread->space, json_object_get(answer, "functions"));
		if (json_is_true(json_object_get(answer, "uses_ptrace")))
			space_follow_calls(thread->space, FOR_DEBUGGERS, true);
		if (thread->tracer->allocations)
			take_hooks(thread->space, json_object_get(answer, "allocators"));
	}
}
