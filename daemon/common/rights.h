/* Whom a worker or a broker acts for, and within which limits: all that the server hands it. */
#pragma once

#include "common/error.h"

#include <linux/capability.h>
#include <stdint.h>
#include <sys/types.h>

#define CAPABILITY(number) (UINT64_C(1) << (number))

struct peer {
	pid_t pid;
	uid_t uid;
	gid_t gid;
	bool administrator; /* uid 0, and holds CAP_SYS_PTRACE */
};

struct rights {
	struct peer peer;
	/* The real and saved uid, which the user cannot signal. Without root, the user's own. */
	uid_t service_uid;
	pid_t server; /* 0 in a private daemon */
	int channel;  /* to the server, or -1 */

	/* From tracerd.conf(5). UINT64_MAX is no limit. */
	unsigned modes; /* a bit for each enum trace_mode */
	bool yama_broker, perf_broker;
	uint64_t memory, trace_time_ns;
};

/*
 * ptrace, pidfd_getfd and perf_event_open go by the real uid. Between these two the calling thread
 * has the user's, so the user can signal it. Neither changes errno.
 */
void rights_borrow_real_uid(const struct rights *rights);
void rights_return_real_uid(const struct rights *rights);
