/* One name for a byte, wherever processes have mapped it: its file and its offset. */
#pragma once

#include "client/model/program.h"

#define HOMES_REMEMBERED 256

/* A space of the trace, or one above those that stands for a file. */
struct home {
	uint32_t space;
	uint64_t shift; /* from an address to the offset there */
};

struct homes {
	struct program *program;
	bool has_shared; /* some mapping is shared and writable */
	bool is_needed;	 /* and a second process has run */
	uint32_t pid;
	struct table files;
	uint64_t epoch;
	struct home_of_page {
		uint64_t page, epoch;
		uint32_t space;
		struct home home;
	} recent[HOMES_REMEMBERED];
};

/* For each batch, before its accesses. */
void homes_follow(struct homes *homes, const struct tracerd_batch *batch);
struct home homes_look_up(struct homes *homes, uint32_t space, uint64_t address);

/* `homes` may be NULL. */
static inline struct home home_of(struct homes *homes, uint32_t space, uint64_t address)
{
	return G_UNLIKELY(homes && homes->is_needed) ? homes_look_up(homes, space, address)
						     : (struct home){.space = space};
}
