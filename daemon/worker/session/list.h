#pragma once

#include "daemon/common/rights.h"
#include "daemon/worker/host/outbox.h"

/* Sends the processes that the peer may trace, then the traces in progress that it may see. */
bool list_send(const struct rights *rights, struct outbox *outbox, GError **error);
