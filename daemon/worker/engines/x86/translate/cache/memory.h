/* Puts the shared memory into a target, and takes it out again. */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/layout.h"
#include "daemon/worker/ptrace/state/thread.h"

struct shared_memory {
	int fd;
	uint64_t address; /* in the target */
	uint8_t *code;	  /* the worker's view of the tables and the code */
	size_t code_size, file_size;
	unsigned segments; /* how many an area has room for */
	unsigned areas;	   /* how many thread areas the target has mapped */
	bool is_folded;	   /* the target has only the first page of the code, and of the areas */
};

/*
 * All three take a thread at an event stop. They fail with ERROR_UNSUPPORTED and the reason. Under
 * a limit on address space or file size, the memory gets smaller than was asked for.
 */
bool shared_memory_open(struct shared_memory *memory, struct thread *thread, uint64_t cache_bytes,
			GError **error);
bool shared_memory_grow(struct shared_memory *memory, struct thread *thread, GError **error);
/* Without a thread, the mapping is emptied, and left for the next worker to remove. */
void shared_memory_close(struct shared_memory *memory, struct thread *thread);

size_t shared_memory_size(const struct shared_memory *memory);
uint64_t shared_memory_area_address(const struct shared_memory *memory, unsigned area);
/* The worker's view of a thread area, for munmap() of AREA_BYTES(). NULL on failure. */
uint8_t *shared_memory_map_area(const struct shared_memory *memory, unsigned area);
bool shared_memory_overlaps(const struct shared_memory *memory, uint64_t start, uint64_t length);
/* Whether it changes the call at whose entry or exit the thread stands. */
bool shared_memory_is_in_the_way(const struct shared_memory *memory, const struct thread *thread);

/* Both take a thread at an event stop. The contents stay. */
void shared_memory_fold(struct shared_memory *memory, struct thread *thread);
bool shared_memory_unfold(struct shared_memory *memory, struct thread *thread);
/* Whether it could make a call fail that we do not see. */
bool shared_memory_may_fail_calls(const struct shared_memory *memory, const struct thread *thread);
/* Whether it is all there, as the space's mappings were last read. */
bool shared_memory_is_whole(const struct shared_memory *memory, const struct space *space);

/* Under the thread's ulimit -v. */
uint64_t address_space_left(const struct thread *thread);
/* Whether a GS base points at the slots of some worker, ours or a dead one. */
bool is_slots_address(uint64_t gs_base);
