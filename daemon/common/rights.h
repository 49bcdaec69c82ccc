/* Whom a worker or a broker acts for, and the one place where it sheds the server's privilege. */
#pragma once

#include "daemon/root/config.h"
#include "daemon/root/peer.h"

#include <sys/capability.h>

#define CAPABILITY(number) (UINT64_C(1) << (number))

struct rights {
	struct peer peer;
	/* The real and saved uid, which the user cannot signal. The user's own if we are not root.
	 */
	uid_t service_uid;
	pid_t server; /* 0 in a private daemon */
	int channel;  /* to the server, or -1 */
	struct config config;
};

/*
 * Takes the peer's ids and these groups (NULL for none), keeps as permitted only the capabilities
 * in `keep` that we have, none of them effective, and seals the process. A daemon that is not run
 * by root, and a private one, already has the peer's ids.
 */
bool rights_drop(const struct rights *rights, const GArray *groups, uint64_t keep, GError **error);

/* Both act on the calling thread. Capabilities that are not permitted are left out. */
bool capabilities_set_effective(uint64_t effective, GError **error);
bool capabilities_keep(uint64_t keep, GError **error);

/*
 * ptrace, pidfd_getfd and perf_event_open go by the real uid. Between these two the calling thread
 * has the user's, so the user can signal it. Neither changes errno.
 */
void rights_borrow_real_uid(const struct rights *rights);
void rights_return_real_uid(const struct rights *rights);
