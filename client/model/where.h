/* A place in a program's memory, as a user types it for --watch: WHERE[:LEN][:w|rw]. */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* How long an address is taken to be by --watch. */
#define WATCHED_BYTES 8

struct where {
	const char *text; /* as typed */
	char *symbol;	  /* with any members and indices; NULL for an address */
	uint64_t offset;  /* from the symbol, or the address itself */
	uint64_t length;  /* 0: up to the symbol's end */
	bool reads;	  /* as well as writes */
};

/* Failures are ERROR_USAGE. The symbol lasts as long as the scope. */
bool where_parse(const char *text, uint64_t address_length, struct where *spec, GError **error);
