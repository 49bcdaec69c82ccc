#pragma once

#include "client/attach/session.h"

/* progress is the body of WIRE_PROGRESS. */
void show_progress(const struct session *session, const struct progress *progress);
/* After a trace that succeeded. was_ended: we have ended the command. */
void say_summary(const struct session *session, bool was_ended);
