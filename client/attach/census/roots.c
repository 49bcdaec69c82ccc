#include "client/attach/census/roots.h"

#include "client/symbols/data/variables.h"
#include "client/symbols/index.h"
#include "client/symbols/x86/locations.h"
#include "common/x86/registers.h"

#define MOST_FRAMES 128
/* Of all threads. Each function's variables have to be read from DWARF. */
#define MOST_FUNCTIONS 48
#define STACK_BYTES_AHEAD 8192
#define GLOBAL_BYTES_AHEAD 65536
/* A way from an inner call wins only over one that is this much longer. */
#define PASSING_LEVEL 4
#define LAST_PASSING_LEVEL 12

static void add_statics(GArray *roots, struct module *module)
{
	FOR_EACH (struct static_variable, variable, image_statics(module->image)) {
		struct type *type = type_of_entry(module->image, &variable->die);
		struct static_root root = {.address = variable->is_thread_local
							      ? (uint64_t)thread_local_offset(
									module, variable->address)
							      : variable->address + module->bias,
					   type->size,
					   variable->is_thread_local};

		if (!type->has_pointers || !root.address)
			continue;
		root.variable = static_pointee(module->image, &variable->die);
		g_array_append_val(roots, root);
	}
}

GArray *static_roots_find(const struct module_set *modules)
{
	GArray *roots = g_array_new(false, false, sizeof(struct static_root));

	for (int wants_program = 1; wants_program >= 0; wants_program--) {
		for (size_t i = 0; i < module_set_count(modules); i++) {
			struct module *module = module_set_at(modules, i);

			if (module_is_program(module) == wants_program &&
			    (wants_program || !module_is_of_system(module)) &&
			    module_prepare(module))
				add_statics(roots, module);
		}
	}
	return roots;
}

struct stack {
	size_t count;
	uint64_t pcs[MOST_FRAMES], stack_pointers[MOST_FRAMES];
	uint64_t registers[MOST_FRAMES][FRAME_REGISTERS];
};

static void add_placement(struct walk *walk, struct origin origin, const struct placement *place,
			  uint64_t base, bool is_in_frame)
{
	const struct pointee *variable = place->variable;
	uint64_t address = base + place->offset;

	if (place->kind == PLACE_VALUE) {
		walk_add_pointer(walk, origin, address,
				 location_follow(location_in(variable, (int64_t)place->piece, 0)));
		return;
	}
	if (place->kind == PLACE_POINTED &&
	    (!is_in_frame || !remote_word(walk->remote, address, &address)))
		return;
	if ((place->kind == PLACE_POINTED || !is_in_frame) && placement_is_borrowed(place) &&
	    variable->is_list)
		walk_add_pointer(walk, origin, address, variable);
	else if (address >= REMOTE_PAGE)
		walk_add_variable(walk, origin, variable, address - place->piece, place->piece,
				  place->piece + (place->piece_size ?: place->size));
}

static void add_frame(struct walk *walk, struct origin origin, const struct stack *stack,
		      size_t frame, const struct routine *routine, uint64_t address)
{
	FOR_EACH (const struct placement, place, routine->placements) {
		bool is_caller_sp = place->base == BASE_CALLER_SP;
		uint64_t base = !is_caller_sp		   ? stack->registers[frame][place->base]
				: frame + 1 < stack->count ? stack->stack_pointers[frame + 1]
							   : 0;
		bool is_in_frame = is_caller_sp || (base >= stack->stack_pointers[frame] &&
						    frame + 1 < stack->count &&
						    base <= stack->stack_pointers[frame + 1]);
		struct origin own =
			place->depth ? (struct origin){MAX(origin.level + 1, PASSING_LEVEL), true}
				     : origin;

		if (base && place->variable->path &&
		    address - place->start < place->end - place->start)
			add_placement(walk, own, place, base, is_in_frame);
	}
}

/* From the outermost call inwards, as the outer ones last longer. */
static void add_calls(struct walk *walk, const struct user_regs_struct *thread,
		      struct origin origin, GHashTable *functions)
{
	g_autofree struct stack *stack = g_new0(struct stack, 1);
	const struct unwind_input input = {thread, .read = remote_read, walk->remote,
					   stack->stack_pointers, stack->registers};

	stack->count = module_set_unwind((struct module_set *)walk->modules, &input, stack->pcs,
					 MOST_FRAMES);
	for (size_t frame = stack->count; frame--;) {
		uint64_t pc = stack->pcs[frame] - (frame > 0);
		struct module *module = module_set_find(walk->modules, pc);
		Dwarf_Die *function = module_is_prepared(module)
					      ? image_function_at(module->image, pc - module->bias)
					      : NULL;
		size_t leads_before = walk->leads_left;

		if (function && g_hash_table_size(functions) < MOST_FUNCTIONS)
			g_hash_table_add(functions, function);
		if (!function || !g_hash_table_contains(functions, function))
			continue;
		add_frame(walk, origin, stack, frame, routine_at(module, pc - module->bias),
			  pc - module->bias);
		if (walk->leads_left < leads_before)
			origin = (struct origin){
				CLAMP(origin.level + 2, PASSING_LEVEL, LAST_PASSING_LEVEL), true};
	}
}

static void each_static(struct walk *walk, const GArray *statics, uint64_t thread_pointer,
			bool only_wants)
{
	FOR_EACH (const struct static_root, root, statics) {
		uint64_t address = root->address + thread_pointer;

		if (root->is_thread_local != (thread_pointer != 0))
			continue;
		if (only_wants)
			remote_want(walk->remote, address, MIN(root->size, GLOBAL_BYTES_AHEAD));
		else
			walk_add_variable(walk, (struct origin){0}, root->variable, address, 0,
					  root->size);
	}
}

void roots_add(struct walk *walk, const GArray *statics, const struct user_regs_struct *threads,
	       size_t count)
{
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < count; i++)
		remote_want(walk->remote, SP_OF(threads[i]), STACK_BYTES_AHEAD);
	for (int only_wants = 1; only_wants >= 0; only_wants--) {
		each_static(walk, statics, 0, only_wants);
		for (size_t i = 0; i < count; i++)
			if (THREAD_POINTER_OF(threads[i]))
				each_static(walk, statics, THREAD_POINTER_OF(threads[i]),
					    only_wants);
	}
	for (size_t i = 0; i < count; i++)
		add_calls(walk, &threads[i], (struct origin){i ? PASSING_LEVEL + 2 : 0, i > 0},
			  functions);
}
