/* A table at the foot of the terminal, above which other output scrolls on. */
#pragma once

#include "client/common/json.h"

/* It is taken away again when the program ends, also by a signal. */
bool live_begin(GError **error);
void live_end(void);
/* Takes a result of `hot`. */
void live_show(const json_t *result, uint64_t time);
