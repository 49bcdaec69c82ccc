/*
 * A scope frees all that was made for one trace at once, so that the model and the analyses need no
 * destructors. A thread adds to the scope that it began last.
 */
#pragma once

#include "client/common/memory.h"

typedef struct scope Scope;

struct scope *scope_begin(void);
/* Releases its objects, newest first. Any thread may end it, once its own is done with it. */
void scope_end(struct scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_end)
#define SCOPE_UNTIL_RETURN G_GNUC_UNUSED g_autoptr(Scope) local_scope = scope_begin()

/* Returns the object, which may be NULL. */
void *scope_own(void *object, GDestroyNotify release);
#define OWNED(object, release) scope_own(object, (GDestroyNotify)(release))

/* All of these start as zeros, or empty. */
#define SCOPE_NEW(type, count) \
	((type *)scope_own(memory_zeroed(count, sizeof(type), "the analysis"), g_free))
#define SCOPE_ARRAY(type) OWNED(g_array_new(false, true, sizeof(type)), g_array_unref)
#define SCOPE_POINTERS() OWNED(g_ptr_array_new(), g_ptr_array_unref)
/* Its keys are numbers: see KEY(). */
#define SCOPE_MAP() OWNED(g_hash_table_new(NULL, NULL), g_hash_table_unref)
/* It frees its keys. */
#define SCOPE_STRING_MAP() \
	OWNED(g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_hash_table_unref)
