/* Follows typed pointers through the heap, the shortest ways first. */
#pragma once

#include "client/attach/census/glibc.h"
#include "client/symbols/data/pointees.h"

#define WALK_LEVELS 32

/* A pointer that was found, and then what it leads to. */
struct claim {
	uint64_t address;
	uint64_t length; /* as a container has it */
	const struct pointee *pointee;
	struct span block; /* the allocator's; zeros if that is not known */
	bool has_length, is_many;
	bool is_passing;      /* it was found from a call that may soon return */
	bool is_also_untyped; /* a char * or void * points here too */
};

struct walk {
	struct remote *remote;
	const struct module_set *modules;
	const GArray *regions;
	const struct chunks *chunks;
	bool are_chunks_current;
	const GArray *lasting; /* if not NULL, only these blocks count */

	GArray *leads[WALK_LEVELS];
	GArray *claims;
	GHashTable *by_address; /* the claim's position, plus 1 */
	size_t words_left, leads_left;
};

/* The caller sets the members up to `lasting`. */
void walk_init(struct walk *walk);
void walk_clear(struct walk *walk);

/* Where a way begins, and at which level: the later, the less it is preferred. */
struct origin {
	unsigned level;
	bool is_passing;
};

void walk_add_pointer(struct walk *walk, struct origin origin, uint64_t pointer,
		      const struct pointee *to);
/* Adds the pointers in the bytes [from, to) of a variable that begins at this address. */
void walk_add_variable(struct walk *walk, struct origin origin, const struct pointee *variable,
		       uint64_t address, uint64_t from, uint64_t to);
/* Turns the pointers into claims, with one for each address. */
void walk_run(struct walk *walk);
/* The block that holds this address now. False in an arena's free memory, or if it is not known. */
bool walk_find_block(struct walk *walk, uint64_t address, bool trusts_table, struct span *block);
bool walk_is_lasting(const struct walk *walk, struct span block);
