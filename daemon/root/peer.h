/* Who is at the other end of a connection. The kernel says; no message does. */
#pragma once

#include "daemon/common/rights.h"

/* The effective ids at the time of connect(). */
bool peer_identify(int socket, struct peer *peer, GError **error);
/* Refuses a peer that has gone or is in another namespace, and sets `administrator`. */
bool peer_vet(int socket, struct peer *peer, GError **error);
/* Its supplementary groups, as gid_t. */
GArray *peer_groups(int socket, GError **error);

/* Whether this kernel can tell all that of a peer, as tried on a connection to ourselves. */
bool peer_check_kernel(GError **error);
