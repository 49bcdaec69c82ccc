/* The types of a program's data, reduced to what naming needs. They live as long as their image. */
#pragma once

#include "client/symbols/units.h"

enum type_kind {
	TYPE_OPAQUE, /* void, a union, or one with no definition */
	TYPE_SCALAR,
	TYPE_POINTER, /* a Fortran descriptor too, which begins with one */
	TYPE_ARRAY,
	TYPE_RECORD,
};

enum pointer_role {
	POINTER_PLAIN,
	POINTER_REFERENCE,
	POINTER_TO_LIST,   /* a container's, to its first element */
	POINTER_INTO_LIST, /* or to its end */
};

struct type {
	enum type_kind kind;
	enum language language;
	const char *name; /* never NULL */
	uint64_t size;	  /* 0 if unknown */
	unsigned rank;	  /* of an array, or of a descriptor's */
	bool is_byte, has_pointers, is_polymorphic;
	bool is_open_ended; /* it ends with an array of any length */
	GArray *members;    /* struct member; a container's have no names */

	enum pointer_role role;
	/* From a list's pointer to its length, or 0. That is a count, or a pointer to its end. */
	int length_at;
	bool length_is_end;

	/* These are for types.c. */
	struct image *image;
	Dwarf_Die die;
	struct type *target;
	GArray *links;
};

struct member {
	uint64_t offset, size;
	const char *name; /* NULL for a base class too */
	struct type *type;
};

/* Of a variable, member or the like. Never NULL. */
struct type *type_of_entry(struct image *image, Dwarf_Die *entry);
/* NULL unless it has one definition. */
struct type *record_named(struct image *image, const char *name);
/* A copy of a pointer type, which the caller may change. */
struct type *type_variant(const struct type *pointer);
/* What a pointer points to, or an array's element. */
struct type *type_target(struct type *type);
/* Without the arrays around it. */
struct type *type_element(struct type *type);

/* Nothing is known of what such a pointer's memory holds. */
static inline bool type_is_vague(const struct type *type)
{
	return type->kind == TYPE_OPAQUE || type->is_byte;
}

/* Each unit has its own copy of a type. */
static inline bool types_are_same(const struct type *a, const struct type *b)
{
	return a->name == b->name && a->size == b->size;
}
