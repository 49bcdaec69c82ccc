/* Taking hold of a process, and letting go of it. */
#pragma once

#include "daemon/target/tracer.h"

/* Leaves every thread parked, but for a launched command's. After a failure, call detach_all(). */
bool attach_all(struct tracer *tracer, GError **error);
void detach_all(struct tracer *tracer);
