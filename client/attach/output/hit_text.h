/* What a line of text adds for a watch hit: the value, and the nearest callers. */
#pragma once

#include "client/model/program.h"

/* `hit` is the thread's latest. Appends nothing unless this access is the last of it. */
void append_hit(GString *out, struct program *program, const struct tracerd_event *hit,
		const struct tracerd_batch *batch, const struct tracerd_record *access);
