/* What is mapped where in an address space, kept in step with the trace's MAP and UNMAP events. */
#pragma once

#include "proto/tracerd.h"

#include <glib.h>
#include <stdbool.h>

#define PAGE_BYTES UINT64_C(4096)
#define USER_ADDRESS_END (UINT64_C(1) << 56)
/* Our own mappings carry this in their path, and so do those that a killed worker left. */
#define OWN_MAPPING_NAME "tracerd-cache"

struct space;
struct thread;

/* What is left of one mapping. */
struct region {
	struct tracerd_mapping mapping; /* path is interned */
	bool ours;
	bool announced;			 /* the trace has it */
	bool has_code;			 /* an engine has copied code from it */
	bool is_patched;		 /* its code has changed without a call of the program's */
	bool has_faulted;		 /* when a thread read its code */
	bool was_searched, has_handlers; /* for those of restartable sequences */
};

struct maps {
	GTree *regions;	       /* by start; they never overlap */
	GHashTable *file_uses; /* inode -> EXECUTE for a private view, WRITE for a shared one */
	uint64_t heap_end, vdso;
};

static inline uint64_t page_up(uint64_t address)
{
	return (address + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
}

void maps_init(struct maps *maps);
void maps_clear(struct maps *maps);

/* Regions are valid until the next change. */
struct region *maps_find(const struct maps *maps, uint64_t address);
/* The first region that ends after this address, or NULL. */
struct region *maps_next(const struct maps *maps, uint64_t address);
/* The last region that starts at or before this address, or NULL. */
struct region *maps_previous(const struct maps *maps, uint64_t address);
struct region *maps_find_executable(const struct maps *maps, uint64_t address);
/* The same, but it asks the kernel before it says that there is none. */
struct region *maps_find_code(struct thread *thread, uint64_t address);

/* Whether the file with this inode has had a view through which it can be written. */
bool maps_share_file(const struct maps *maps, uint64_t inode);
bool maps_is_in_vdso(const struct maps *maps, uint64_t address);

/* These record what changes in the thread's stream, and tell the engine and the client. */
void maps_refresh(struct thread *thread, uint64_t start, uint64_t end);
void maps_add(struct thread *thread, const struct tracerd_mapping *mapping);
/* As maps_add(), for a mapping that the kernel has merged with neighbours that may be known. */
void maps_add_merged(struct thread *thread, const struct tracerd_mapping *mapping);
void maps_remove(struct thread *thread, uint64_t start, uint64_t end);
void maps_protect(struct thread *thread, uint64_t start, uint64_t end, uint32_t flags);

/* Records the regions that were found before any thread of the space had a stream. */
void maps_announce(struct thread *thread, uint64_t start, uint64_t end);
/* Tells the engine that the contents of a range are no longer what they were. */
void maps_forget_code(struct space *space, uint64_t start, uint64_t end);

/* For a table whose keys begin with an address. */
void remove_addresses(GHashTable *table, uint64_t start, uint64_t end);
