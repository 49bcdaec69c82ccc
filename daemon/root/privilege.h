/* The one place where a worker or a broker sheds the server's privilege. */
#pragma once

#include "daemon/common/rights.h"

/*
 * Takes the peer's ids and these groups (NULL for none), keeps as permitted only the capabilities
 * in `keep` that we have, none of them effective, and seals the process. A daemon that is not run
 * by root, and a private one, already has the peer's ids.
 */
bool rights_drop(const struct rights *rights, const GArray *groups, uint64_t keep, GError **error);

/* Both act on the calling thread. Capabilities that are not permitted are left out. */
bool capabilities_set_effective(uint64_t effective, GError **error);
bool capabilities_keep(uint64_t keep, GError **error);
