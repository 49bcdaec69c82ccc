#include "client/attach/leaks/roots.h"

#include "client/symbols/image.h"
#include "common/x86/registers.h"

#define EXIT_FRAMES 16
#define RED_ZONE_BYTES 128

struct search {
	const struct held_process *process;
	GArray *stack_pointers; /* below which a stack has nothing that lives */
	GArray *roots;
	struct tracerd_mapping previous;
};

/* What exit() leaves unwritten in its frames still has the pointers of calls that have returned. */
static bool leave_exit(const struct held_process *process, const struct user_regs_struct *thread,
		       uint64_t *sp)
{
	static const uint8_t callee_saved[] = {3, 6, 12, 13, 14, 15}; /* by their DWARF numbers */
	uint64_t pcs[EXIT_FRAMES], stack_pointers[EXIT_FRAMES],
		registers[EXIT_FRAMES][FRAME_REGISTERS];
	const struct unwind_input input = {thread, .read = remote_read, process->remote,
					   stack_pointers, registers};
	struct symbol function;

	for (size_t frame = module_set_unwind(process->modules, &input, pcs, EXIT_FRAMES);
	     frame-- > 1;) {
		uint64_t pc = pcs[frame - 1] - (frame > 1);

		if (!module_function_at(module_set_find(process->modules, pc), pc, &function) ||
		    !g_str_equal(function.name, "exit"))
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(callee_saved); i++)
			g_array_append_val(process->pointers, registers[frame][callee_saved[i]]);
		g_array_append_val(process->pointers, THREAD_POINTER_OF(*thread));
		*sp = stack_pointers[frame];
		return true;
	}
	return false;
}

static void add_threads(struct search *search)
{
	const struct held_process *process = search->process;

	FOR_EACH (const struct user_regs_struct, thread, process->registers) {
		uint64_t sp = SP_OF(*thread) - RED_ZONE_BYTES;

		if (!process->is_exiting || search->stack_pointers->len ||
		    !leave_exit(process, thread, &sp))
			g_array_append_vals(process->pointers, thread,
					    sizeof(*thread) / sizeof(uint64_t));
		g_array_append_val(search->stack_pointers, sp);
	}
}

/* The lowest in the mapping, or 0. */
static uint64_t lowest_in(const GArray *sorted, const struct tracerd_mapping *mapping)
{
	size_t below = count_up_to(sorted, mapping->start - 1);

	return below < sorted->len && g_array_index(sorted, uint64_t, below) < mapping->end
		       ? g_array_index(sorted, uint64_t, below)
		       : 0;
}

static void add_span(GArray *spans, uint64_t start, uint64_t end)
{
	if (start < end)
		g_array_append_val(spans, ((struct span){start, end}));
}

/* Where every allocation is known, the rest of the anonymous memory is an allocator's. */
static void add_own_parts(struct search *search, uint64_t start, uint64_t end)
{
	const GArray *own = search->process->inventory->own_mappings;
	const struct module *module = module_set_find(search->process->modules, start);

	if (module) {
		add_span(search->roots, start,
			 MIN(end, (module_end(module) + REMOTE_PAGE - 1) & -REMOTE_PAGE));
		start = (module_end(module) + REMOTE_PAGE - 1) & -REMOTE_PAGE;
	}
	for (size_t i = MAX(count_up_to(own, start), 1) - 1;
	     i < own->len && g_array_index(own, struct span, i).start < end; i++)
		add_span(search->roots, MAX(start, g_array_index(own, struct span, i).start),
			 MIN(end, (g_array_index(own, struct span, i).end + 7) & -8));
}

static void add_mapping(void *context, const struct tracerd_mapping *mapping)
{
	struct search *search = context;
	const struct held_process *process = search->process;
	bool is_main_stack = g_str_equal(mapping->path, "[stack]");
	bool is_guarded = search->previous.end == mapping->start && !search->previous.flags &&
			  !search->previous.inode;
	uint64_t start = mapping->start;

	search->previous = *mapping;
	/* A device's memory may act on a read. */
	if (!(mapping->flags & TRACERD_MAPPING_READ) || strstr(mapping->path, "tracerd-cache") ||
	    (!(mapping->flags & TRACERD_MAPPING_WRITE) && *mapping->path) ||
	    (g_str_has_prefix(mapping->path, "/dev/") &&
	     !has_any_prefix(mapping->path, (const char *[]){"/dev/shm/", "/dev/zero", NULL})))
		return;
	if (is_main_stack || is_guarded)
		start = lowest_in(search->stack_pointers, mapping) ?: lowest_in(process->inventory->ended_stacks, mapping) ?: start;
	if (is_main_stack || mapping->inode || !process->inventory->is_complete ||
	    process->is_in_allocator)
		add_span(search->roots, start, mapping->end);
	else
		add_own_parts(search, start, mapping->end);
}

/* Takes the spans. Both are sorted. */
static GArray *subtract(GArray *spans, const GArray *holes)
{
	GArray *rest = g_array_new(false, false, sizeof(struct span));

	FOR_EACH (struct span, span, spans) {
		for (size_t i = MAX(count_up_to(holes, span->start), 1) - 1;
		     i < holes->len && g_array_index(holes, struct span, i).start < span->end;
		     i++) {
			const struct span *hole = &g_array_index(holes, struct span, i);

			add_span(rest, span->start, hole->start);
			span->start = MAX(span->start, hole->end);
		}
		add_span(rest, span->start, span->end);
	}
	g_array_unref(spans);
	return rest;
}

GArray *roots_find(const struct held_process *process)
{
	g_autoptr(GArray) stack_pointers = g_array_new(false, false, sizeof(uint64_t));
	struct search search = {process, stack_pointers,
				.roots = g_array_new(false, false, sizeof(struct span))};

	add_threads(&search);
	/* A stack may be a block, as a coroutine's often is. */
	g_array_append_vals(process->pointers, stack_pointers->data, stack_pointers->len);
	SORT_NUMBERS(stack_pointers);
	for_each_mapping(process->tid, add_mapping, &search);
	search.roots = subtract(search.roots, process->inventory->live);
	return process->is_in_allocator ? search.roots
					: subtract(search.roots, process->inventory->freed);
}
