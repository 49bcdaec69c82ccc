/* One --watch, as WHERE[:LEN][:w|rw]. */
#pragma once

#include "common/error.h"

#include <stdint.h>

struct watch_spec {
	const char *text; /* as typed */
	char *symbol;	  /* NULL for an address */
	uint64_t offset;  /* from the symbol, or the address itself */
	uint64_t length;  /* 0: up to the symbol's end */
	bool reads;	  /* as well as writes */
};

/* Failures are ERROR_USAGE. The symbol lasts as long as the scope. */
bool watch_spec_parse(const char *text, struct watch_spec *spec, GError **error);
