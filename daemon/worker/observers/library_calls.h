/* The hooked calls that are no allocator's: string routines, and the entry points for offload. */
#pragma once

#include "daemon/worker/observers/allocations.h"
#include "daemon/worker/observers/strings.h"

/* Of one thread. It has the same callers as the thread's recorder. */
struct library_calls {
	struct allocator_calls *allocator;
	unsigned deepest; /* of the calls below, or 0 */

	unsigned string_depth; /* of a call whose result is awaited, or 0 */
	struct string_entry string;

	unsigned offload_depth;
	struct hook_entry offload;
	char *offload_details; /* of the call that is about to begin, as JSON; or NULL */
};

struct library_calls *library_calls_of(const struct thread *owner);

void library_enter_string(struct library_calls *calls, const struct string_entry *entry);
void library_enter_offload(struct library_calls *calls, const struct hook_entry *entry);
/* As allocations_leave(). */
void library_leave(struct library_calls *calls, const struct hook_return *exit);
