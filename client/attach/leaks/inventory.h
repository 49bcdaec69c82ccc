/* What a scan for leaks must know of a heap. It is a copy, which another thread can take over. */
#pragma once

#include "client/attach/census/regions.h"
#include "client/model/program.h"

typedef struct inventory {
	uint64_t scan;
	bool is_complete;
	/* struct span, by address. */
	GArray *live, *freed;
	GArray *own_mappings; /* those that the program has made, and no allocator */
	GArray *ended_stacks; /* uint64_t: the first stack pointers of threads that have ended */
} Inventory;

/* Follows the threads' stacks. It starts as zeros, and joins the scope. */
struct stack_keeper {
	struct dense first_pointers; /* by thread */
	struct dense ended;	     /* by space: a GTree of those */
};

void stack_keeper_follow(struct stack_keeper *keeper, const struct tracerd_batch *batch,
			 const struct tracerd_record *event);

struct inventory *inventory_take(const struct heap *heap, struct stack_keeper *keeper,
				 uint64_t scan);
void inventory_free(struct inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)
