/* Keeps a space's maps current, and tells the observers and the driver of each change. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Opens the memory and reads the mappings, if that has not been done. */
void space_look_into(struct thread *thread);

void maps_refresh(struct thread *thread, uint64_t start, uint64_t end);
void maps_add(struct thread *thread, const struct tracerd_mapping *mapping);
/* As maps_add(), for a mapping that the kernel has merged with neighbours that may be known. */
void maps_add_merged(struct thread *thread, const struct tracerd_mapping *mapping);
void maps_remove(struct thread *thread, uint64_t start, uint64_t end);
void maps_protect(struct thread *thread, uint64_t start, uint64_t end, uint32_t flags);
/* As maps_find_executable(), but it asks the kernel before it says that there is none. */
struct region *maps_find_code(struct thread *thread, uint64_t address);

/* Tells of the regions that were found before any thread of the space had started. */
void maps_announce(struct thread *thread, uint64_t start, uint64_t end);
/* Tells the driver that the contents of a range are no longer what they were. */
void maps_forget_code(struct space *space, uint64_t start, uint64_t end);
/* Whether the file with this inode has had a view through which it can be written. */
bool space_shares_file(const struct space *space, uint64_t inode);

/*
 * Whether the address is in anonymous memory that has no page yet, and so holds zeros. Reading it
 * would give it a page table, which keeps a huge page from going there.
 */
bool space_is_untouched(const struct thread *thread, uint64_t address);
