/*
 * What reaches memory behind a layout's caches. They allocate on reads and writes, as in
 * hierarchy.h. A line is read if no cache has it, and is written back when its last copy goes.
 */
#pragma once

#include "client/common/sparse.h"
#include "client/report/analyses/cache/layout.h"

typedef void request_handler(void *context, uint64_t address, bool is_write);

struct traffic {
	/* The caller's to set. */
	request_handler *handle;
	void *context;

	const struct layout *layout;
	struct store **stores; /* by unit, once used */
	struct sparse lines;
	uint64_t now;
};

enum touch {
	TOUCH_FETCH,
	TOUCH_READ,
	TOUCH_WRITE,
	TOUCH_FLUSH,
};

struct traffic *traffic_new(const struct layout *layout);
/* `core` is a position in layout.cores. */
void traffic_touch(struct traffic *traffic, uint32_t core, uint64_t address, enum touch touch);
