/* What the server does for a worker. A worker reads hostile data, so nothing from it is trusted. */
#pragma once

#include "daemon/common/channel.h"
#include "daemon/root/ledger.h"

/* False for a packet that no sound worker sends. */
bool request_handle(struct session *session, const struct packet *packet);
void request_broker_exited(struct session *session, int wait_status);
