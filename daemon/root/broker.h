/* A short-lived process with the peer's ids and one capability, for one step that a worker is
 * denied. */
#pragma once

#include "daemon/common/channel.h"
#include "daemon/common/rights.h"

/* Drops privilege, serves a PACKET_YAMA or PACKET_PERF, and replies on the rights' channel. */
void broker_run(const struct rights *rights, pid_t worker, const struct packet *request);
