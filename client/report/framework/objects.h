/*
 * The data object that an address belongs to. The framework ends a batch at each event that changes
 * an address space, so the answers hold for every record of the batch in hand.
 */
#pragma once

#include "client/report/framework/places.h"

enum object_kind {
	OBJECT_UNKNOWN,
	OBJECT_MAPPING, /* what is left of a mapping once the kinds below are taken out */
	OBJECT_GLOBAL,
	OBJECT_STACK, /* one thread's */
	OBJECT_HEAP,  /* all blocks from one allocation stack */
};

/* Lives as long as the trace, even once it is unmapped or freed. */
struct object {
	uint32_t index; /* dense, from 0: a key for arrays */
	enum object_kind kind;
	uint32_t space;
	uint32_t thread, tid; /* a stack's owner; the first to allocate a heap object */
	uint64_t start, size; /* of a heap object: its first block's start, its largest's size */
	uint64_t stack;	      /* a heap object's TRACERD_NOTE_STACK id */
	/* That holds a global or a mapping object; else NULL. */
	const struct tracerd_mapping *mapping;
};

/* Addresses that have one object. Valid until the next look-up. */
struct extent {
	uint64_t start, size;
	uint64_t base; /* where the variable, heap block, stack or mapping begins */
	const struct object *object;
};

#define OBJECTS_HINTS 16384

/* The part of struct objects that the inline look-up needs. */
struct objects_hints {
	const struct extent *by_instruction[OBJECTS_HINTS];
};

struct objects *objects_new(struct trace *trace);
void objects_free(struct objects *objects);
/* For the framework: whether a record changes an address space, and making that change. */
static inline bool objects_changed_by(const struct tracerd_record *record)
{
	return record->kind >= TRACERD_THREAD_START &&
	       (record->kind <= TRACERD_UNMAP || record->kind == TRACERD_ALLOCATE ||
		record->kind == TRACERD_FREE || record->kind == TRACERD_USABLE_SIZE);
}
void objects_apply(struct objects *objects, const struct tracerd_batch *batch,
		   const struct tracerd_record *record);

/* Never NULL: unmapped addresses belong to an OBJECT_UNKNOWN. */
const struct extent *objects_at(struct objects *objects, uint32_t space, uint64_t address);

/* The same, and much faster, given the index of the instruction that touches the address. */
static inline const struct extent *objects_by_hint(struct objects *objects, uint32_t space,
						   uint32_t instruction, uint64_t address)
{
	struct objects_hints *hints = (struct objects_hints *)objects;
	const struct extent **hint = &hints->by_instruction[instruction % OBJECTS_HINTS];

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

const struct object *objects_get(const struct objects *objects, uint32_t index);

/* Such as "counters", "stack of thread 12", "heap from main (a.c:7)". As untrusted as a place. */
const char *object_name(struct objects *objects, const struct object *object);
/* The call that allocated a heap object; NULL for other kinds, or with no stack. */
const struct place *object_site(struct objects *objects, const struct object *object);
/* {"name", "kind", "address", "size"}, with "module", "tid" or "site" (a place) where they fit. */
json_t *object_to_json(struct objects *objects, const struct object *object);

/* "table[3].count" for an address in a global; else NULL. The caller frees it. */
char *object_field(const struct object *object, uint64_t address);
/* The places of a TRACERD_NOTE_STACK in this space, innermost first. The caller frees the array. */
GPtrArray *objects_stack(struct objects *objects, uint32_t space, uint64_t stack);

/* The mapping that holds this address now, or NULL. */
const struct tracerd_mapping *objects_mapping(struct objects *objects, uint32_t space,
					      uint64_t address);
