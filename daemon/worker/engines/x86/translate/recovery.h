/* From any place in the cache to the program's own state, and back. */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/*
 * Makes the registers native, finishes the run that was under way, and sets guest->cursor. point is
 * NULL if the thread has left the cache for a syscall.
 */
void recover_native_state(struct guest *guest, const struct point *point);
/* Resumes a native thread at this offset in the cache, with guest->cursor. */
void run_in_cache(struct guest *guest, uint32_t offset);

/*
 * A branch to a non-canonical address faults on the branch itself. If the thread's pc is one, this
 * takes back the branch that it has just made, so that it can be run natively.
 */
bool recover_wild_branch(struct guest *guest);
