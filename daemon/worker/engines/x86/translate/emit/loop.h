/* A strided loop: two rounds that log their runs, and a third that only counts, and repeats. */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* Follows the entry's prologue. */
void emit_loop(struct emitter *e, const struct entry *entry);
