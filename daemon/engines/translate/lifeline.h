/*
 * A word in a code cache that the kernel changes when the worker dies, as it does a robust futex.
 * Code that can loop without filling its ring tests it, and so finds its way back to native code.
 */
#pragma once

#include "daemon/engines/translate/memory.h"

#define LIFELINE_BYTES sizeof(uint32_t)

struct lifeline;

/* Takes the last LIFELINE_BYTES of the code. Only the worker's main thread may call these. */
struct lifeline *lifeline_new(const struct shared_memory *memory, GError **error);
void lifeline_free(struct lifeline *lifeline);

/* The offset in the shared memory of a byte that is 0 only once the worker is dead. */
uint32_t lifeline_offset(const struct shared_memory *memory);
