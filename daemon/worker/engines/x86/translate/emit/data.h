/*
 * Runs an instruction so that its data can be logged, in the ways of common/x86/data.h. Until its
 * effect reaches memory, the slots hold all that it changes, so a fault or a stop finds it not
 * begun.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* In place of emit_plain(). */
void emit_with_data(struct emitter *e);
