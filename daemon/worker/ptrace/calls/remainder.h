/* What is left of a call that a stop has ended with a part done, as a call of its own. */
#pragma once

#include "daemon/worker/ptrace/calls/descriptors.h"
#include "daemon/worker/ptrace/state/thread.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

struct span {
	uint64_t address, length;
};

/* What the new call's arguments point to, where the program's own structures will not do. */
struct remainder_data {
	struct pollfd socket;
	uint32_t ready; /* what poll() has returned */
	struct msghdr message;
	struct span spans[IOV_MAX];
};

struct remainder {
	uint64_t number, arguments[SYSCALL_ARGUMENTS];
	/* The 32-bit count in the target that the result adds to; 0 for the call's own. */
	uint64_t tally;
	bool is_whole_call; /* a peek has taken nothing, and can only begin again */
	bool is_on_stream;
	bool waits_anew; /* after each step, for the whole of its timeout */
	bool is_unsure;	 /* the descriptor is opaque, so there may be no rest */
	int64_t gap_us;	 /* as the descriptor's */
	size_t data_size;
	struct remainder_data data;
};

/* A quick look at the result of the thread's call: false if nothing can be left of it. */
bool remainder_is_possible(const struct thread *thread);
/*
 * Returns false if the call could have ended like this by itself. The data is laid out to be copied
 * to data_address in the target.
 */
bool remainder_find(const struct thread *thread, uint64_t data_address, struct remainder *rest);

/*
 * TCP keeps an error for the next call only if this one has moved something. So the rest must not
 * begin on a socket that has failed, nor be what waits for one. A poll() waits in its place.
 */
enum readiness remainder_readiness(const struct thread *thread);
void remainder_make_wait(const struct thread *thread, uint64_t data_address,
			 struct remainder *rest);
