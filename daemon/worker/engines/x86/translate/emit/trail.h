/*
 * A timer stops a thread after the instruction that took the time. Where samples are taken, the
 * points that follow an access therefore say where it is, for as long as its address can still be
 * worked out. A load into its own base register saves that first.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* As emit_plain(). */
void emit_with_trail(struct emitter *e);
