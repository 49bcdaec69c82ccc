/* The server's two kinds of child. Both return its pid, or -1. */
#pragma once

#include "daemon/common/channel.h"
#include "daemon/root/ledger.h"

/* While the session's socket is the client's. */
pid_t spawn_worker(const struct session *session, int channel);
/* It replies on the server's end of the channel. */
pid_t spawn_broker(const struct session *session, const struct packet *request);
