/* With --allocations: scans a process that is about to end, and notes which blocks it has lost. */
#include "client/attach/leaks/marking.h"
#include "client/attach/questions/questions.h"

/* A job that is to run on is held for about a second at most. */
#define PAGES_AT_DETACH ((UINT64_C(512) << 20) / REMOTE_PAGE)
#define PAGES_AT_EXIT ((UINT64_C(64) << 30) / REMOTE_PAGE)
#define BLOCKS_PER_NOTE (LARGEST_NOTE / sizeof(struct unreached_block))

json_t *take_held_thread(struct questions *questions, const void *body)
{
	const struct held_thread *thread = body;

	if (thread->registers.size == sizeof(struct user_regs_struct))
		g_array_append_vals(questions->leaks.registers, thread->registers.data, 1);
	g_array_append_vals(questions->leaks.pointers, thread->pointers.data,
			    thread->pointers.size / sizeof(uint64_t));
	return NULL;
}

static GArray *scan(struct questions *questions, const struct leaks_question *question,
		    const struct inventory *inventory)
{
	bool may_wait = question->is_exiting || questions->options->request.wait_for_reader;
	struct remote remote = {read_through_worker, questions,
				may_wait ? PAGES_AT_EXIT : PAGES_AT_DETACH, .trips_left = SIZE_MAX};
	g_autoptr(ModuleSet) modules = symbolizer_scan(questions->symbolizer, question->tid);
	const struct held_process process = {question->tid,
					     inventory,
					     modules,
					     &remote,
					     questions->leaks.registers,
					     questions->leaks.pointers,
					     question->is_exiting,
					     question->is_in_allocator};

	remote_init(&remote);

	GArray *unreached = leaks_find(&process);

	remote_clear(&remote);
	return unreached;
}

json_t *answer_leaks(struct questions *questions, const void *body)
{
	const struct leaks_question *question = body;
	g_autoptr(Inventory) inventory =
		heap_watcher_await_inventory(&questions->output->watcher, question->scan);
	g_autoptr(GArray) unreached = inventory ? scan(questions, question, inventory) : NULL;
	uint32_t pieces = 0;

	questions->leaks.registers->len = questions->leaks.pointers->len = 0;
	for (size_t done = 0; unreached && done < unreached->len; done += BLOCKS_PER_NOTE)
		if (!output_note(questions->output, TRACERD_NOTE_UNREACHED,
				 unreached_note_id(question->scan, pieces++),
				 &g_array_index(unreached, struct unreached_block, done),
				 MIN(unreached->len - done, BLOCKS_PER_NOTE) *
					 sizeof(struct unreached_block),
				 questions->failure))
			return NULL;

	g_autoptr(json_t) note = json_pack("{sbsisb}", "whole", unreached != NULL, "pieces", pieces,
					   "exit", question->is_exiting);
	g_autofree char *text = json_dumps(note, JSON_COMPACT);

	if (text)
		output_note(questions->output, TRACERD_NOTE_SCAN, question->scan, text,
			    strlen(text), questions->failure);
	return NULL;
}
