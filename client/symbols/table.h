/* Inside the symbols library: an image's symbol tables, merged and sorted. */
#pragma once

#include "client/symbols/image.h"

struct table_entry {
	uint64_t address, size;
	uint64_t end;	/* for a label without a size, where the next thing starts */
	uint64_t reach; /* the highest end up to this entry */
	const char *raw_name;
	const char *name; /* use entry_symbol() */
	const char *file;
	bool is_local, is_ifunc;
	bool is_stub; /* in the procedure linkage table */
};

struct symbol_table {
	/* By enum symbol_kind. Sorted by address; of several names for one, the best is last. */
	GArray *entries[2];
	GArray *thread_locals;
	bool knows_library, uses_fortran_library;
};

const struct symbol_table *image_table(struct image *image);

/* As readable_name(), but it knows Fortran's names from C's. The caller frees it. */
char *entry_source_name(struct image *image, enum symbol_kind kind,
			const struct table_entry *entry);
struct symbol entry_symbol(struct module *module, enum symbol_kind kind, struct table_entry *entry);

/* Appends an entry for each stub that jumps to an imported function. */
void add_plt_entries(struct image *image, GArray *functions);
