/* The server's log, on stderr. Workers and brokers write none of it. */
#pragma once

#include "daemon/root/ledger.h"

/* One escaped line. priority is syslog's, and is shown only to the journal. */
void log_line(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);

void audit_start(const struct session *session);
void audit_also(const struct session *session, pid_t target);
void audit_end(const struct session *session, int wait_status);
/* target is 0 if no request was read. Returns false if the line was only counted. */
bool audit_refusal(struct ledger *ledger, const struct peer *peer, pid_t target,
		   enum trace_mode mode, const char *reason);
/* Logs how many refusals of each user were left out. */
void audit_flush(struct ledger *ledger);
