#include "daemon/target/modules.h"

#include "common/cleanup.h"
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
		json_decref(link_ask(thread->tracer->job->link, "code",
				     json_pack("{sisiso}", "pid", thread->process->pid, "tid",
					       thread->tid, "mappings", list)));
	}
}
