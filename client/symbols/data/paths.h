/* From an expression such as grid->cells[10].flux, or Fortran's grid%cells(10), to its memory. */
#pragma once

#include "client/symbols/symbols.h"

struct data_path {
	struct symbol variable; /* that it begins with */
	uint64_t start;		/* an address, or an offset from the thread pointer */
	bool is_thread_local;
	/* uint64_t. For each, take the pointer at the address so far, and add this. */
	GArray *offsets;
	uint64_t size; /* 0 if it is not known */
};

/*
 * Of several variables by that name it takes the one that holds `preferred`. Fails as
 * module_set_resolve() does, and with ERROR_USAGE for what the types do not allow. Clear the path
 * in any case.
 */
bool data_path_find(const struct module_set *set, const char *text, uint64_t preferred,
		    struct data_path *path, GError **error);
void data_path_clear(struct data_path *path);
typedef struct data_path DataPath;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DataPath, data_path_clear)
