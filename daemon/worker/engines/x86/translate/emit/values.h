/* Code that logs one of a run's values. */
#pragma once

#include "common/x86/plan.h"
#include "daemon/worker/engines/x86/translate/layout/assembler.h"

/* Returns whether it used the scratch register. The source must not be a rare one. */
bool emit_value(struct assembler *a, const struct x86_value *value, struct x86_address to,
		enum x86_gpr scratch);
/* As lea, with the base of FS and with any constant. */
void emit_address(struct assembler *a, struct x86_address address, enum x86_gpr to);
