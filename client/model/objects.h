/*
 * The data object that an address belongs to. The framework ends a batch at each event that changes
 * an address space, so the answers hold for every record of the batch in hand.
 */
#pragma once

#include "client/model/places.h"

enum object_kind {
	OBJECT_UNKNOWN,
	OBJECT_MAPPING, /* what is left of a mapping once the kinds below are taken out */
	OBJECT_GLOBAL,
	OBJECT_STACK, /* one thread's */
	OBJECT_HEAP,  /* all blocks from one allocation stack, or with one name */
	OBJECT_FIELD, /* a part of one of those; see fields.h */
};

/* How an object's fields are told apart. */
enum detail {
	DETAIL_UNDECIDED,
	DETAIL_NONE,
	DETAIL_BY_OFFSET,
	DETAIL_BY_INSTRUCTION,
	/* No allocator has vouched for these two, so an instruction may know better. */
	DETAIL_UNLESS_DENIED,
	DETAIL_IF_CONFIRMED,
};

/* Lives as long as the trace, even once it is unmapped or freed. */
struct object {
	/* What tells it from all others. */
	enum object_kind kind;
	uint32_t space;
	uint64_t id;	   /* a heap object's stack, a stack's thread, or an address */
	const void *owner; /* a global's module, or a mapping's path */

	uint32_t index;	       /* dense, from 0: a key for arrays */
	uint32_t thread, tid;  /* a stack's owner; the first to allocate a heap object */
	uint64_t start, size;  /* of a heap object: its first block's start, its largest's size */
	struct module *module; /* of a global, or of a mapping that is part of one */
	const char *label;     /* a global's symbol, a mapping's path, or a field's name */
	const struct object *whole; /* itself, unless it is a field */

	/* A heap object that is neither has an allocation stack. */
	bool is_earlier;   /* a census has found it */
	bool is_from_code; /* it is known only by the pointer that an instruction uses */
	const json_t
		*source; /* its name and type there, as pointee_describe() gives them; or NULL */
	/* These are for fields.c. */
	enum detail detail;
	bool is_many;
	const struct layout *layout;
};

/* Addresses that have one object. Valid until the next look-up. */
struct extent {
	uint64_t start, size;
	uint64_t base; /* where the variable, heap block, stack or mapping begins */
	const struct object *object;
};

struct field_hint {
	const struct tracerd_instruction *instruction;
	const struct object *object, *field;
};

struct site_of_object {
	bool is_known;
	const struct place *site, *caller;
};

static inline bool object_has_stack(const struct object *object)
{
	return object->kind == OBJECT_HEAP && !object->is_earlier && !object->is_from_code;
}

static inline bool object_is_inferred(const struct object *object)
{
	return g_str_equal(json_text_at(object->source, "bounds"), "inferred");
}

/* That whose variable its name begins with, or NULL. */
static inline const char *object_function(const struct object *object)
{
	return json_string_value(json_object_get(object->source, "function"));
}

#define OBJECTS_BY_INSTRUCTION (1 << 14)
#define OBJECTS_BY_PAGE (1 << 14)
#define OBJECTS_BY_GRANULE (1 << 20)

struct objects {
	/* Caches. An entry may be any extent, in use or empty, so it is checked. */
	const struct extent *by_instruction[OBJECTS_BY_INSTRUCTION];
	const struct extent *by_page[OBJECTS_BY_PAGE];
	const struct extent *by_granule[OBJECTS_BY_GRANULE];
	struct field_hint field_hints[OBJECTS_BY_INSTRUCTION];

	struct program *program;
	struct table all;
	struct arena extents; /* they are reused and never freed, as the caches point at them */

	/* What fields.c, origins.c and call_sites.c have worked out. */
	struct dense readings, origins, sites;
	struct table fields_by_reading, block_readings;
	struct dense routine_calls; /* by thread: the call of a string routine that it is in */
	unsigned threads_in_routines;
	bool has_every_access; /* so each call is followed by its return */
};

/* Becomes the program's. */
struct objects *objects_new(struct program *program);

/* For events.c: what lies in this range has changed; a heap block has; a thread has started. */
void objects_forget(struct objects *objects, struct space *space, uint64_t start, uint64_t end);
void objects_note_block(struct objects *objects, struct space *space,
			const struct heap_block *block);
void objects_note_stack(struct objects *objects, struct space *space,
			const struct tracerd_batch *batch, uint64_t pointer);

/* Never NULL: unmapped addresses belong to an OBJECT_UNKNOWN. */
const struct extent *objects_at(struct objects *objects, uint32_t space, uint64_t address);

/* The same, and much faster, given the index of the instruction that touches the address. */
static inline const struct extent *objects_by_hint(struct objects *objects, uint32_t space,
						   uint32_t instruction, uint64_t address)
{
	const struct extent **hint = &objects->by_instruction[instruction % OBJECTS_BY_INSTRUCTION];

	if (G_UNLIKELY(address - (*hint)->start >= (*hint)->size ||
		       (*hint)->object->space != space))
		*hint = objects_at(objects, space, address);
	return *hint;
}

static inline const struct extent *objects_of(struct objects *objects,
					      const struct tracerd_batch *batch,
					      const struct tracerd_record *access)
{
	return objects_by_hint(objects, batch->space, access->instruction->index, access->address);
}

/* The one that is like this, which is added if it is new. */
struct object *objects_find(struct objects *objects, struct object like);
const struct object *objects_get(const struct objects *objects, uint32_t index);

/* Such as "counters", "stack of thread 12", "mesh->cells[]", "heap from main (a.c:7)". As untrusted
 * as a place. */
const char *object_name(struct objects *objects, const struct object *object);
/* The call that allocated a heap object; NULL for other kinds, or with no stack. */
const struct place *object_site(struct objects *objects, const struct object *object);
/* {"name", "kind", "address", "size"}, with "module", "tid" or "site" (a place) where they fit. */
json_t *object_to_json(struct objects *objects, const struct object *object);
/* {"name", "object"} */
json_t *field_to_json(struct objects *objects, const struct object *field);

/*
 * An address in an object or field, as exactly as can be: "table[3].count", "heap from f (a.c:7) +
 * 16". base is its extent's. The caller frees it.
 */
char *object_spot(struct objects *objects, const struct object *object, uint64_t address,
		  uint64_t base);
