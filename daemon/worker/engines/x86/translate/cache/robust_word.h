/*
 * A word in a code cache that the kernel changes when the worker dies, as it does a robust futex.
 * Code that can loop without filling its ring, or that waits for the worker with no stop, tests it,
 * and so finds its way back to native code.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/memory.h"

#define ROBUST_WORD_BYTES sizeof(uint32_t)

struct robust_word;

/* Takes the last ROBUST_WORD_BYTES of the code. Only the worker's main thread may call these. */
struct robust_word *robust_word_new(const struct shared_memory *memory, GError **error);
void robust_word_free(struct robust_word *robust_word);

/* The offset in the shared memory of a byte that is 0 only once the worker is dead. */
uint32_t robust_word_offset(const struct shared_memory *memory);
